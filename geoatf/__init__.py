"""Four-minute trajectory forecasts from ADS-B."""

from geoatf.api import parse, read
from geoatf.errors import GeoATFError
from geoatf.forecaster import Forecaster
from geoatf.forecasts import Forecasts
from geoatf.messages import Forecast

__all__ = ["Forecast", "Forecaster", "Forecasts", "GeoATFError", "parse", "read"]
