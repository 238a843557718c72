"""The replies of readsb, dump1090 and OpenSky, in their own names. Fields that are not listed are never decoded."""

from typing import Any

import msgspec

from geoatf.ingest.formats.fields import Cell

Number = float | None


class Plane(msgspec.Struct, gc=False):
    """An aircraft of readsb or dump1090, in ft, kt and ft/min."""

    hex: str | None = None
    type: str | None = None
    flight: str | None = None
    alt_baro: Cell = None  # or "ground"
    alt_geom: Number = None
    gs: Number = None
    track: Number = None
    baro_rate: Number = None
    geom_rate: Number = None
    squawk: Cell = None
    category: Cell = None
    nav_qnh: Number = None
    nav_altitude_mcp: Number = None
    nav_altitude_fms: Number = None
    lat: Number = None
    lon: Number = None
    nic: Number = None
    seen_pos: Number = None
    seen: Number = None
    mlat: tuple[str, ...] | bool | None = ()  # the fields that came by multilateration
    tisb: tuple[str, ...] | bool | None = ()
    # Older names.
    altitude: Cell = None
    speed: Number = None
    vert_rate: Number = None


class Point(msgspec.Struct, array_like=True, gc=False):
    """Of a readsb trace."""

    after_s: float
    lat: Number
    lon: Number
    altitude: Cell
    gs: Number
    track: Number
    flags: int | None
    rate: Number = None
    details: Plane | None = None  # at every fourth point or so
    type: str | None = None
    alt_geom: Number = None


class Vector(msgspec.Struct, array_like=True, gc=False):
    """Of OpenSky's `/states`, in m and m/s."""

    icao24: str | None
    callsign: str | None
    country: Any
    time_position: Number
    last_contact: Any
    lon: Number
    lat: Number
    baro_altitude: Number
    on_ground: bool | None
    velocity: Number
    true_track: Number
    vertical_rate: Number
    sensors: Any = None
    geo_altitude: Number = None
    squawk: Cell = None
    spi: Any = None
    position_source: Cell = None
    category: Cell = None


class Waypoint(msgspec.Struct, array_like=True, gc=False):
    """Of OpenSky's `/tracks`."""

    time: float
    lat: Number
    lon: Number
    baro_altitude: Number
    true_track: Number
    on_ground: bool | None


class Reply(msgspec.Struct, gc=False):
    """Any of the four, told by the list that it has. OpenSky writes null for an empty one."""

    now: Number = None
    aircraft: list[Plane] | msgspec.UnsetType | None = msgspec.UNSET
    ac: list[Plane] | msgspec.UnsetType | None = msgspec.UNSET  # the web APIs' name for `aircraft`
    icao: str | None = None
    timestamp: Number = None
    trace: list[Point] | msgspec.UnsetType | None = msgspec.UNSET
    time: Number = None
    states: list[Vector] | msgspec.UnsetType | None = msgspec.UNSET
    icao24: str | None = None
    callsign: str | None = None
    path: list[Waypoint] | msgspec.UnsetType | None = msgspec.UNSET
