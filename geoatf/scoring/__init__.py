"""Forecasts against what the aircraft then did."""
