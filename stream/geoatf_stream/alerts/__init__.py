"""The alert service: all of `adsb.forecasts` in; `adsb.alerts`, `adsb.zones` and a heartbeat out."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name != "AlertService":
        raise AttributeError(name)
    return import_module(f"{__name__}.service").AlertService
