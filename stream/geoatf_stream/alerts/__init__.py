"""The alert service: all of `adsb.forecasts` in, `adsb.alerts` out."""

from geoatf_stream.alerts.service import AlertService

__all__ = ["AlertService"]
