"""Which aircraft will enter which zone, when, and how surely."""

from geoatf.conflicts.zones.monitor import ZoneMonitor
from geoatf.conflicts.zones.shapes import Zone, read_zones

__all__ = ["Zone", "ZoneMonitor", "read_zones"]
