"""The JSON replies of receivers and of OpenSky, each as the rows of a table."""

from collections.abc import Iterator
from typing import Any

Row = tuple[Any, ...]

_SHARED = ("time", "icao24", "callsign", "lat", "lon", "track", "on_ground")
_OPENSKY = (*_SHARED, "altitude_m", "speed_mps", "vertical_rate_mps", "time_position")
_READSB = (*_SHARED, "altitude_ft", "speed_kt", "vertical_rate_fpm", "selected_altitude_ft")
_GEOMETRIC_ALTITUDE = 8  # a flag of a trace's point
_SELECTED_LASTS_S = 120  # a trace gives details at every fourth point or so


def rows_of(reply: dict[str, Any]) -> tuple[str, tuple[str, ...], list[Row]] | None:
    """What the reply is, its column names, and its rows. None for any other object."""
    if "states" in reply:
        return "OpenSky REST reply", _OPENSKY, list(_opensky(reply))
    if "trace" in reply:
        return "readsb trace", _READSB, list(_trace(reply))
    if "now" in reply and ("aircraft" in reply or "ac" in reply):
        return "readsb aircraft.json", _READSB, list(_aircraft(reply))
    return None


def _first(fields: dict[str, Any], *names: str) -> Any:
    for name in names:
        if (value := fields.get(name)) is not None:
            return value
    return None


def _seconds(time: Any) -> float:
    """The web APIs that are built on readsb count milliseconds."""
    return float(time) / 1000 if float(time) > 1e11 else float(time)


def _opensky(reply: dict[str, Any]) -> Iterator[Row]:
    for state in reply["states"] or ():
        icao24, callsign, _, fix_s, _, lon, lat, alt_m, on_ground, speed_mps, track, rate_mps, *_ = state
        yield reply.get("time"), icao24, callsign, lat, lon, track, on_ground, alt_m, speed_mps, rate_mps, fix_s


def _aircraft(reply: dict[str, Any]) -> Iterator[Row]:
    now_s = _seconds(reply["now"])
    for plane in reply.get("aircraft") or reply.get("ac") or ():
        alt_ft = _first(plane, "alt_baro", "altitude")  # each second name is dump1090's older one
        yield (
            now_s - float(_first(plane, "seen_pos", "seen") or 0),
            *map(plane.get, ("hex", "flight", "lat", "lon", "track")),
            alt_ft == "ground",
            None if alt_ft == "ground" else alt_ft,
            _first(plane, "gs", "speed"),
            _first(plane, "baro_rate", "vert_rate", "geom_rate"),
            _first(plane, "nav_altitude_mcp", "nav_altitude_fms"),
        )


def _trace(reply: dict[str, Any]) -> Iterator[Row]:
    callsign, selected_ft, selected_s = None, None, 0.0
    for after_s, lat, lon, alt_ft, speed_kt, track, flags, *more in reply["trace"]:
        rate_fpm, details = [*more, None, None][:2]
        if details:
            callsign = details.get("flight", callsign)
            selected_ft, selected_s = _first(details, "nav_altitude_mcp", "nav_altitude_fms"), after_s
        yield (
            _seconds(reply["timestamp"]) + float(after_s),
            *(reply["icao"], callsign, lat, lon, track),
            alt_ft == "ground",
            None if alt_ft == "ground" or int(flags) & _GEOMETRIC_ALTITUDE else alt_ft,
            *(speed_kt, rate_fpm),
            selected_ft if float(after_s) - float(selected_s) <= _SELECTED_LASTS_S else None,
        )
