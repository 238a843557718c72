"""Four-minute trajectory forecasts from ADS-B.

This is the whole public API. Each name is imported on first use, since some bring numba or Arrow with them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from geoatf.api import forecast as forecast
    from geoatf.api import parse as parse
    from geoatf.api import positions as positions
    from geoatf.api import read as read
    from geoatf.conflicts.monitor import Monitor as Monitor
    from geoatf.conflicts.rules import Rules as Rules
    from geoatf.errors import GeoATFError as GeoATFError
    from geoatf.forecaster import Forecaster as Forecaster
    from geoatf.forecasts import Forecasts as Forecasts
    from geoatf.messages import Alert as Alert
    from geoatf.messages import Forecast as Forecast
    from geoatf.models.network import Network as Network
    from geoatf.plots import plot as plot
    from geoatf.reports import Reports as Reports
    from geoatf.simulator import simulate as simulate
    from geoatf.tracking.windows import Windows as Windows

_MODULES = {
    "Alert": "messages",
    "Forecast": "messages",
    "Forecaster": "forecaster",
    "Forecasts": "forecasts",
    "GeoATFError": "errors",
    "Monitor": "conflicts.monitor",
    "Network": "models.network",
    "Reports": "reports",
    "Rules": "conflicts.rules",
    "Windows": "tracking.windows",
    "forecast": "api",
    "parse": "api",
    "plot": "plots",
    "positions": "api",
    "read": "api",
    "simulate": "simulator",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'geoatf' has no attribute {name!r}")
    return getattr(import_module(f"geoatf.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
