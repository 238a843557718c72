"""The fields of ADS-B payloads (56 bits, numbered from 0 at the left), for Python and for compiled loops.

pyModeS is the decoder of record, but one call to it costs more than all the tracking of a report may. So every
code is looked up in a table that pyModeS fills, and the tests compare the remaining arithmetic with pyModeS's.
"""

from math import atan2, degrees, floor, nan, sqrt

import numpy as np
from pyModeS._altcode import altcode_to_altitude
from pyModeS._callsign import decode_callsign
from pyModeS._idcode import idcode_to_squawk
from pyModeS._uncertainty import TC_NICv1_lookup
from pyModeS.position._cpr import _NL_BOUNDARIES

from geoatf.compiled import helper
from geoatf.units import FOOT_M, FOOT_PER_MINUTE_MPS, KNOT_MPS

Point = tuple[float, float, float]  # lat, lon, alt_m
Velocity = tuple[float, float, float]  # speed_mps, track_deg, vertical_rate_mps

_CPR_CELLS = 1 << 17  # across a zone, of about 5 m each
_CLOSE_CELLS = 300


def text_number(text: str) -> int:
    """A text as the integer with the same bytes."""
    return int.from_bytes(text.encode(), "little")


# A frame's 12 bits are Mode S's 13 without the one for metres. Type codes 20-22 use the same code for GNSS height,
# as readsb reads them; pyModeS takes those for whole metres, which could not reach above 4,095 m.
_ALTITUDES_M = FOOT_M * np.array([altcode_to_altitude(code >> 6 << 7 | code & 63) for code in range(4096)], float)
_CHARACTERS = np.array([ord(decode_callsign(code * 0o0101010101010101)[:1] or " ") for code in range(64)])
_SPACE, _NO_CHARACTER = ord(" "), ord("#")
_SQUAWK_BITS = np.array([text_number(idcode_to_squawk(1 << bit)) for bit in range(13)])  # each sets a bit of one digit
_CATEGORIES = np.array([text_number(f"{letter}{digit}") for letter in "DCBA" for digit in range(8)])
# By type code. Where a supplement in another frame could raise it, this is the lower value.
_NICS = np.array(
    [each[0] if isinstance(each, dict) else each for each in (TC_NICv1_lookup.get(code, -1) for code in range(32))]
)
# The latitudes at which a circle of latitude loses a zone, and how many lie below each quarter of a degree
_ZONE_EDGES = np.array([*_NL_BOUNDARIES, np.inf])
_EDGES_BELOW = np.searchsorted(_ZONE_EDGES, np.arange(4 * 91) / 4)


@helper
def altitude_m(payload: int) -> float:
    """Of an airborne position: bits 8-19. It is a GNSS height if `has_gnss_height`."""
    return _ALTITUDES_M[payload >> 36 & 0xFFF]  # type: ignore[no-any-return]


@helper
def has_gnss_height(payload: int) -> bool:
    return payload >> 51 >= 20


@helper
def nic(payload: int) -> int:
    return _NICS[payload >> 51]  # type: ignore[no-any-return]


@helper
def has_position(payload: int) -> bool:
    """A transponder that has lost its position may send 0 in both fields."""
    return payload & (_CPR_CELLS * _CPR_CELLS - 1) != 0


@helper
def _cpr(payload: int) -> tuple[int, float, float]:
    """Bits 21, 22-38 and 39-55: the parity, and how far north and east the aircraft is within its zone, from 0 to 1."""
    return payload >> 34 & 1, (payload >> 17 & 0x1FFFF) / _CPR_CELLS, (payload & 0x1FFFF) / _CPR_CELLS


@helper
def is_same_place(payload: int, other: int) -> bool:
    return not has_position(payload ^ other)


@helper
def are_close(payload: int, other: int) -> bool:
    """Are two frames of one parity of the same type, and within about 1.5 km and 150 m of height?"""
    north, east = (payload >> 17) - (other >> 17), payload - other
    near = max((north + _CLOSE_CELLS) % _CPR_CELLS, (east + _CLOSE_CELLS) % _CPR_CELLS) < 2 * _CLOSE_CELLS
    return near and payload >> 51 == other >> 51 and abs(altitude_m(payload) - altitude_m(other)) < 150


@helper
def _longitude_zones(lat: float) -> int:
    edges = _EDGES_BELOW[int(4 * abs(lat))]
    return 59 - edges - (abs(lat) > _ZONE_EDGES[edges])  # type: ignore[no-any-return]


@helper
def position_near(payload: int, near_lat: float, near_lon: float) -> tuple[float, float]:
    """A frame's latitude and longitude, given a point within 180 NM of it. NaN if that lies beyond a pole."""
    odd, north, east = _cpr(payload)
    zone_deg = 360 / (60 - odd)
    lat = zone_deg * (floor(0.5 + near_lat / zone_deg - north) + north)
    if abs(lat) > 90:
        return nan, nan
    zone_deg = 360 / max(_longitude_zones(lat) - odd, 1)
    lon = zone_deg * (floor(0.5 + near_lon / zone_deg - east) + east)
    return lat, lon - 360 * floor(lon / 360 + 0.5)


@helper
def paired_position(payload: int, partner: int) -> tuple[float, float]:
    """A frame's latitude and longitude, from a recent frame of the other parity. NaN if the two fit no one place.

    The globe has one odd zone fewer than even ones, so the two frames' difference tells the zone, as on a vernier.
    """
    odd, north, east = _cpr(payload)
    _, partner_north, partner_east = _cpr(partner)
    zones, partner_zones, sign = 60 - odd, 59 + odd, 1 - 2 * odd
    zone = floor(sign * (partner_zones * north - zones * partner_north) + 0.5)
    lat = (360 / zones * (zone + north) + 90) % 360 - 90
    partner_lat = (360 / partner_zones * (zone + partner_north) + 90) % 360 - 90
    if max(lat, partner_lat) > 90 or _longitude_zones(lat) != _longitude_zones(partner_lat):
        return nan, nan
    zones = _longitude_zones(lat) - odd
    zone = floor(sign * ((zones - sign) * east - zones * partner_east) + 0.5)
    # Decoded once more, so that a frame has the same position to the last bit, whichever way it was found
    return position_near(payload, lat, 360 / max(zones, 1) * (zone + east))


@helper
def _signed(field: int, width: int) -> float:
    """The lowest bits of `field`: a sign and then `width` bits that count from 1, with 0 for "not available"."""
    count = field & (1 << width) - 1
    return (1 - 2 * (field >> width & 1)) * (count - 1.0) if count else nan


@helper
def velocity(payload: int) -> Velocity:
    """Of type code 19. Subtypes 3 and 4 hold an airspeed, which is no use without the wind."""
    subtype = payload >> 48 & 7  # bits 5-7
    unit_mps = KNOT_MPS if subtype == 1 else 4 * KNOT_MPS if subtype == 2 else nan
    east_mps = unit_mps * _signed(payload >> 32, 10)  # bits 13-23
    north_mps = unit_mps * _signed(payload >> 21, 10)  # bits 24-34
    rate_mps = 64 * FOOT_PER_MINUTE_MPS * _signed(payload >> 10, 9)  # bits 36-45
    track_deg = degrees(atan2(east_mps + 0.0, north_mps + 0.0))  # adding 0 turns -0 into 0
    return sqrt(east_mps * east_mps + north_mps * north_mps), track_deg + 360 * (track_deg < 0), rate_mps


@helper
def gnss_excess_m(payload: int) -> float:
    """Of type code 19: GNSS height less pressure altitude, in bits 48-55. The largest count means "or more"."""
    return nan if payload & 127 == 127 else 25 * FOOT_M * _signed(payload, 7)


@helper
def target(payload: int) -> tuple[float, float]:
    """Of type code 29: the selected altitude in metres (bits 9-19) and the altimeter setting in hPa (bits 20-28)."""
    altitude, setting = payload >> 36 & 0x7FF, payload >> 27 & 0x1FF
    return (altitude - 1) * 32 * FOOT_M if altitude else nan, 800 + (setting - 1) * 0.8 if setting else nan


@helper
def callsign(payload: int) -> int:
    """Of type codes 1-4: eight characters of six bits, less outer spaces. Empty if any code is no character."""
    text = 0
    for shift in range(0, 48, 6):  # from the last character to the first
        character = _CHARACTERS[payload >> shift & 63]
        if character == _NO_CHARACTER:
            return 0
        if text or character != _SPACE:
            text = text << 8 | character
    while text & 255 == _SPACE:
        text >>= 8
    return text


@helper
def category(payload: int) -> int:
    """Of type codes 1-4: the type code gives the letter, and the subtype the digit."""
    return _CATEGORIES[(payload >> 48) - 8]  # type: ignore[no-any-return]


@helper
def squawk(payload: int) -> int:
    """Of type code 28, subtype 1: bits 11-23. Older transponders leave them 0, which is no squawk."""
    text = 0
    for bit in range(13):
        if payload >> 32 + bit & 1:
            text |= _SQUAWK_BITS[bit]
    return text


def lone_position(payload: int, near: Point) -> Point | None:
    """A frame's position and pressure altitude (or NaN), given a point within 180 NM of it."""
    lat, lon = position_near(payload, near[0], near[1])
    alt_m = nan if has_gnss_height(payload) else float(altitude_m(payload))
    return (lat, float(lon), alt_m) if abs(lat) <= 90 and has_position(payload) else None
