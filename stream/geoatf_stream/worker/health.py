"""Moved to `geoatf_stream.monitoring`."""

from functools import partial

from geoatf_stream import monitoring

Health, endpoints = partial(monitoring.Health, waiting_for=lambda: None), monitoring.endpoints
