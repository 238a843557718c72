"""The wire formats of the topics that GeoATF writes, each with its decoder. `adsb.raw` is read by `ingest`."""

import struct
from collections import Counter
from typing import Annotated, Literal, NewType, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from geoatf.reports import address_of, is_time
from geoatf.rows import Rows, as_rows
from geoatf.units import STEPS

PerStep = Annotated[list[float], msgspec.Meta(min_length=STEPS, max_length=STEPS)]


class Path(msgspec.Struct, gc=False):
    """Point k is for `time + step_s * (k + 1)`. Altitude is pressure altitude."""

    lat: PerStep
    lon: PerStep
    alt_m: PerStep


class Bounds(msgspec.Struct, gc=False):
    """Half-widths that hold the truth 90% of the time, each axis and step on its own."""

    along_m: PerStep
    cross_m: PerStep
    alt_m: PerStep


class Alternative(msgspec.Struct, gc=False):
    """Another way that the aircraft may go. `probability` is the chance that this path comes closest to the truth."""

    probability: Annotated[float, msgspec.Meta(ge=0, le=1)]
    path: Path


class Forecast(msgspec.Struct, gc=False, omit_defaults=True):
    """An aircraft's next four minutes. `time`, `lat`, `lon` and `alt_m` are a real position report."""

    v: int
    icao24: str
    callsign: str | None
    model: str
    model_id: str
    time: float
    lat: float
    lon: float
    alt_m: float
    speed_mps: float
    track_deg: float
    vertical_rate_mps: float
    step_s: int
    path: Path
    bound90: Bounds | None
    selected_alt_m: float | None = msgspec.field(default_factory=lambda: None)  # so that its null is written
    # Each of these is left out where it has its default.
    alternatives: Annotated[list[Alternative], msgspec.Meta(max_length=4)] = []
    squawk: str | None = None
    category: str | None = None  # the emitter category, such as A1
    qnh_hpa: float | None = None  # the altimeter setting, which `selected_alt_m` follows
    gnss_alt_m: float | None = None
    alt_source: Literal["pressure", "gnss"] = "pressure"  # gnss: `alt_m` is estimated from a GNSS height
    position_source: Literal["adsb", "mlat", "tisb"] = "adsb"


class Position(msgspec.Struct, gc=False):
    """Altitude is pressure altitude."""

    lat: float
    lon: float
    alt_m: float


class Alert(msgspec.Struct, gc=False, omit_defaults=True):
    """Two aircraft that are forecast to come too close. `id` stays the same from `new` to `end`.

    `time` is the newer of the two anchors. `horizontal_m` to `alt_m` describe the closest point.
    `callsigns` and `positions` are in the order of `aircraft`, and the positions are those at `time`.
    """

    v: int
    id: str
    state: Literal["new", "update", "end"]
    time: float
    aircraft: tuple[str, str]
    level: Literal["alert", "advisory"]
    loss_time: float
    closest_time: float
    horizontal_m: float
    vertical_m: float
    lat: float
    lon: float
    alt_m: float
    probability: float | None
    reason: Literal["clear", "lost"] | None = None
    # Records of earlier releases lack these. A factory, unlike a plain default, has `separation` written too.
    severity: Literal["collision", "separation"] = msgspec.field(default_factory=lambda: "separation")
    callsigns: tuple[str | None, str | None] | None = None
    positions: tuple[Position, Position] | None = None


class ZoneEvent(msgspec.Struct, gc=False, omit_defaults=True):
    """An aircraft that is forecast to enter a zone, or is in it. `id` stays the same from `new` to `end`.

    `time`, `lat`, `lon` and `alt_m` are the aircraft's anchor.
    """

    v: int
    id: str
    state: Literal["new", "update", "end"]
    time: float
    zone: str
    icao24: str
    callsign: str | None
    status: Literal["approaching", "inside"]
    entry_time: float
    probability: float
    lat: float
    lon: float
    alt_m: float
    reason: Literal["left", "turned_away", "lost"] | None = None


class ZoneOutline(msgspec.Struct, gc=False):
    """`polygons` are the coordinates of a GeoJSON MultiPolygon. The heights are above `reference`; null is no limit."""

    name: str
    polygons: list[list[list[tuple[float, float]]]]
    floor_ft: float | None
    ceiling_ft: float | None
    reference: Literal["sea", "field", "standard"]


class Heartbeat(msgspec.Struct, gc=False, omit_defaults=True):
    """Whether the alert service is checking. If no newer one comes within `valid_s`, nobody is.

    `time` is its host's clock, and `instance` changes at each start. `idle` means that no forecasts are arriving.
    """

    v: int
    instance: str
    time: float
    valid_s: float
    state: Literal["starting", "checking", "behind", "idle", "stopped"]
    lag_s: float
    open: int  # alerts
    only: list[str] = []  # if there are any, a pair with none of these addresses is not checked
    zones: list[ZoneOutline] | None = None  # those that are watched, in the first heartbeat and in every fifth


class Rejected(msgspec.Struct):
    """A raw record that held a bad line. Its good lines were used. `value` is its first 256 KiB, of `size` bytes."""

    v: int
    reason: str
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    size: int
    value: bytes


Message = TypeVar("Message", Alert, ZoneEvent, Heartbeat)

_FORECAST_DECODER = msgspec.json.Decoder(Forecast)


def decode_forecast(message: bytes | None, dropped: Counter[str]) -> Forecast | None:
    """A forecast from its JSON, or None after counting why not."""
    try:
        forecast = _FORECAST_DECODER.decode(message or b"")
    except (ValueError, RecursionError):
        dropped["malformed"] += 1
        return None
    if forecast.v != 1:
        dropped["unknown_version"] += 1
    elif not (address_of(forecast.icao24) >= 0 and 0 < forecast.step_s <= 60):
        dropped["malformed"] += 1
    else:
        return forecast
    return None


def _decode(message: bytes | None, kind: type[Message]) -> Message | None:
    try:
        decoded = msgspec.json.decode(message or b"", type=kind)
    except (ValueError, RecursionError):
        return None
    return decoded if decoded.v == 1 and is_time(np.array(decoded.time)) else None


def decode_alert(message: bytes | None) -> Alert | None:
    """An alert from its JSON, or None if it is not one."""
    alert = _decode(message, Alert)
    return alert if alert and 0 <= address_of(alert.aircraft[0]) < address_of(alert.aircraft[1]) else None


def decode_zone_event(message: bytes | None) -> ZoneEvent | None:
    event = _decode(message, ZoneEvent)
    return event if event and address_of(event.icao24) >= 0 else None


def decode_heartbeat(message: bytes | None) -> Heartbeat | None:
    return _decode(message, Heartbeat)


# One anchor of one track, as flow memory takes it. A record on `adsb.tracks` is a header and then these.
SAMPLE = np.dtype(
    [
        ("time_ms", "<i8"),
        ("lat", "<f8"),
        ("lon", "<f8"),
        ("address", "<u4"),
        ("since_ms", "<i4"),  # since the track's sample before, or 0 for its first
        ("alt_m", "<f4"),
        ("speed_mps", "<f4"),
        ("callsign", "S8"),
    ]
)
Samples = NewType("Samples", Rows)
_TRACKS_HEADER = b"GATF\x01\0\0\0"  # a mark and the version of `SAMPLE`
_SAMPLES_PER_RECORD = 4_096


def encode_samples(samples: Samples) -> list[bytes]:
    starts = range(0, len(samples), _SAMPLES_PER_RECORD)
    return [_TRACKS_HEADER + samples[start : start + _SAMPLES_PER_RECORD].tobytes() for start in starts]


def decode_samples(record: bytes | None) -> Samples | None:
    """None for a record that is not ours, or is of a later version."""
    if not record or not record.startswith(_TRACKS_HEADER) or (len(record) - len(_TRACKS_HEADER)) % SAMPLE.itemsize:
        return None
    return Samples(as_rows(np.frombuffer(record, SAMPLE, offset=len(_TRACKS_HEADER))))


# The other kind of record on `adsb.tracks`: a header, a `model_id`, and how its bounds are rescaled in each region.
# The axes of a region's arrays are (height band or young track, horizon, along / cross / altitude).
REGION = np.dtype([("number", "<u8"), ("checks", "<u8", (4, 4)), ("log_scales", "<f4", (4, 4, 3))])
_CALIBRATION_HEADER = struct.Struct("8s16s")
_CALIBRATION_MARK = b"GATC\x01\0\0\0"  # its fifth byte is the version of `REGION`


def encode_calibration(model_id: str, regions: NDArray[np.void]) -> bytes:
    return _CALIBRATION_HEADER.pack(_CALIBRATION_MARK, model_id.encode()) + regions.tobytes()


def decode_calibration(record: bytes | None) -> tuple[str, NDArray[np.void]] | None:
    size = _CALIBRATION_HEADER.size
    if not record or not record.startswith(_CALIBRATION_MARK) or (len(record) - size) % REGION.itemsize:
        return None
    model_id = _CALIBRATION_HEADER.unpack_from(record)[1].rstrip(b"\0").decode(errors="replace")
    return model_id, np.frombuffer(record, REGION, offset=size)
