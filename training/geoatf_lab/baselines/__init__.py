"""The systems that the paper compares GeoATF with, and the simple ones that it leaves out."""
