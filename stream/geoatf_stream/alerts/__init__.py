"""The alert service: all of `adsb.forecasts` in; `adsb.alerts`, `adsb.zones` and a heartbeat out."""
