"""Forecasts and alerts, measured on recordings."""
