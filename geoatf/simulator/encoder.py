"""Encodes aircraft states as DF17 frames, many at a time.

Each function takes columns of equal length and returns `frames[n, 14]`. NaN is sent as "not available".
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoatf.frames import remainders
from geoatf.reports import FRAME_BYTES
from geoatf.units import FOOT_M, FOOT_PER_MINUTE_MPS, KNOT_MPS, Floats, Ints

Frames = NDArray[np.uint8]

_AIRBORNE_DF17 = 0x8D
_CPR_CELLS = 1 << 17


def _frames(address: Ints, *fields: tuple[int, ArrayLike]) -> Frames:
    """Frames whose 56-bit message is these (width, value) fields in order, then zeros."""
    message, shift = np.zeros(len(address), np.int64), 56
    for width, value in fields:
        shift -= width
        message |= np.asarray(value).astype(np.int64) << shift
    frames = np.zeros((len(address), FRAME_BYTES), np.uint8)
    frames[:, 0] = _AIRBORNE_DF17
    frames[:, 1:4] = _last_bytes(address, 3)
    frames[:, 4:11] = _last_bytes(message, 7)
    frames[:, 11:] = _last_bytes(remainders(frames), 3)
    return frames


def _last_bytes(values: Ints, count: int) -> Frames:
    return values.astype(">u8").view(np.uint8).reshape(-1, 8)[:, -count:]


def _magnitude(value: Floats, width: int) -> Floats:
    """ADS-B counts from one, and keeps zero for "not available"."""
    code: Floats = np.nan_to_num(np.minimum(np.rint(np.abs(value)) + 1, (1 << width) - 1))
    return code


def _longitude_zones(lat: Floats) -> Floats:
    cosine = 1 - (1 - np.cos(np.pi / 30)) / np.cos(np.deg2rad(lat)) ** 2
    zones: Floats = np.minimum(np.floor(2 * np.pi / np.arccos(np.maximum(cosine, -1))), 59)
    return np.where(np.abs(lat) > 87, 1, zones)


def position_frames(
    address: Ints, lat: Floats, lon: Floats, alt_m: Floats, odd: ArrayLike, type_code: ArrayLike = 11
) -> Frames:
    """Airborne positions, with altitude in 25 ft steps up to 50,175 ft. The type code says how sure they are."""
    odd = np.asarray(odd, np.int64)
    cell_deg = 360 / (60 - odd) / _CPR_CELLS
    row = np.rint(lat / cell_deg)
    column = np.rint(lon * np.maximum(_longitude_zones(row * cell_deg) - odd, 1) / 360 * _CPR_CELLS)
    steps = np.rint((alt_m / FOOT_M + 1000) / 25)
    known = (steps >= 0) & (steps < 2048)
    code = np.where(known, steps, 0).astype(np.int64)
    altitude = (code >> 4 << 5 | 1 << 4 | code & 15) * known
    place = (17, row % _CPR_CELLS), (17, column % _CPR_CELLS)
    return _frames(address, (5, type_code), (15, altitude), (2, odd), *place)


def velocity_frames(address: Ints, speed_mps: Floats, track_deg: Floats, vertical_rate_mps: Floats) -> Frames:
    """Ground velocities (type code 19, subtype 1)."""
    speed_kt, track_rad = speed_mps / KNOT_MPS, np.deg2rad(track_deg)
    east_kt, north_kt = speed_kt * np.sin(track_rad), speed_kt * np.cos(track_rad)
    return _frames(
        address,
        (5, 19),
        (3, 1),
        (5, 2),  # accurate to 3 m/s
        (1, east_kt < 0),
        (10, _magnitude(east_kt, 10)),
        (1, north_kt < 0),
        (10, _magnitude(north_kt, 10)),
        (1, 1),  # the vertical rate is barometric
        (1, vertical_rate_mps < 0),
        (9, _magnitude(vertical_rate_mps / FOOT_PER_MINUTE_MPS / 64, 9)),
    )


def target_frames(address: Ints, selected_alt_m: Floats) -> Frames:
    """Selected altitudes (type code 29, subtype 1), in 32 ft steps."""
    return _frames(address, (5, 29), (2, 1), (2, 0), (11, _magnitude(np.maximum(selected_alt_m, 0) / FOOT_M / 32, 11)))


def callsign_frames(address: Ints, callsign: NDArray[np.bytes_]) -> Frames:
    """Identifications (type code 4), from callsigns of up to eight capitals and digits."""
    letters = callsign.astype("S8").view(np.uint8).reshape(-1, 8)
    codes = np.where(letters == 0, ord(" "), letters) & 63
    return _frames(address, (5, 4), (3, 3), *((6, column) for column in codes.T))
