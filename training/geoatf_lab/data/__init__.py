"""Recordings, and the examples that are made of them."""
