"""The JSON replies of receivers and of OpenSky, alone or one after another as `curl >> log` leaves them."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from geoatf.errors import GeoATFError
from geoatf.ingest.content import BLOCK_BYTES, Content
from geoatf.ingest.formats.fields import callsign_of, category_of, floats, source_of, squawk_of
from geoatf.ingest.formats.latest import SETTING_LASTS_S
from geoatf.ingest.formats.reply_types import Number, Plane, Point, Reply, Vector, Waypoint
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.reports import Source, address_of, sift_states
from geoatf.units import FOOT_M, FOOT_PER_MINUTE_MPS, KNOT_MPS

MAX_DOCUMENT_BYTES = 512 << 20  # a document is parsed whole
MAX_REPLY_BYTES = 16 << 20  # OpenSky's reply for the whole world is about 2 MiB

_FIRST_KEY = re.compile(rb'\s*\{\s*("\w+")\s*:')
_GEOMETRIC_ALTITUDE = 8  # a flag of a trace's point

Columns = dict[str, Any]  # as `sift_states` takes them, and `written_s` as `Parsed.of` does


class _Rows:
    """The lists of several replies as one table."""

    def __init__(self, replies: Sequence[Reply], lists: Sequence[Sequence[Any]]) -> None:
        self._replies, self.items = replies, list(chain.from_iterable(lists))
        self.reply = np.repeat(np.arange(len(lists)), list(map(len, lists)))

    def numbers(self, name: str, *or_else: str) -> NDArray[np.float64]:
        values = floats(list(map(attrgetter(name), self.items)))
        for other in or_else:
            missing = np.flatnonzero(np.isnan(values))
            values[missing] = floats([getattr(self.items[row], other) for row in missing.tolist()])
        return values

    def each(self, name: str, convert: Callable[[Any], Any], dtype: str) -> NDArray[Any]:
        return np.fromiter(map(convert, map(attrgetter(name), self.items)), dtype, len(self.items))

    def of_reply(self, name: str, convert: Callable[[Any], Any]) -> NDArray[Any]:
        return np.array([convert(getattr(reply, name)) for reply in self._replies])[self.reply]


def _seconds(time: Number) -> float:
    """The web APIs that are built on readsb count milliseconds."""
    return np.nan if time is None else time / 1000 if time > 1e11 else time


def _aircraft(rows: _Rows) -> Columns:
    now_s, source = rows.of_reply("now", _seconds), rows.each("type", source_of, "u1")
    for name, value in ("mlat", Source.MLAT), ("tisb", Source.TISB):
        for row in np.flatnonzero(rows.each(name, bool, "?")).tolist():
            if (fields := getattr(rows.items[row], name)) is True or "lat" in fields:
                source[row] = value
    alt_ft = rows.numbers("alt_baro", "altitude")
    on_ground, low = np.zeros(len(alt_ft), np.bool_), np.flatnonzero(np.isnan(alt_ft)).tolist()
    on_ground[low] = ["ground" in (rows.items[row].alt_baro, rows.items[row].altitude) for row in low]
    return {
        "written_s": now_s,
        "time_s": now_s - np.nan_to_num(rows.numbers("seen_pos", "seen")),
        "address": rows.each("hex", address_of, "i8"),
        "callsign": rows.each("flight", callsign_of, "S8"),
        "on_ground": on_ground,
        "alt_m": alt_ft * FOOT_M,
        "gnss_alt_m": rows.numbers("alt_geom") * FOOT_M,
        "speed_mps": rows.numbers("gs", "speed") * KNOT_MPS,
        "track_deg": rows.numbers("track"),
        "vertical_rate_mps": rows.numbers("baro_rate", "vert_rate", "geom_rate") * FOOT_PER_MINUTE_MPS,
        "source": source,
        **_settings(rows),
    }


def _settings(planes: _Rows) -> Columns:
    return {
        "selected_alt_m": planes.numbers("nav_altitude_mcp", "nav_altitude_fms") * FOOT_M,
        "qnh_hpa": planes.numbers("nav_qnh"),
        "nic": planes.numbers("nic"),
        "squawk": planes.each("squawk", squawk_of, "S4"),
        "category": planes.each("category", category_of, "S2"),
    }


def _trace(rows: _Rows) -> Columns:
    details, names, none = [], [], Plane()
    latest, latest_s, callsign, category, last_reply = none, 0.0, None, None, -1
    for point, reply in zip(rows.items, rows.reply.tolist(), strict=True):
        if reply != last_reply:
            latest, callsign, category, last_reply = none, None, None, reply
        if point.details:
            latest, latest_s = point.details, point.after_s
            callsign, category = latest.flight or callsign, latest.category or category
        details.append(latest if point.after_s - latest_s <= SETTING_LASTS_S else none)
        names.append((callsign_of(callsign), category_of(category), source_of(point.type or details[-1].type)))
    alt_m, geometric = rows.numbers("altitude") * FOOT_M, rows.each("flags", _is_geometric, "?")
    return {
        "time_s": rows.of_reply("timestamp", _seconds) + rows.numbers("after_s"),
        "address": rows.of_reply("icao", address_of),
        "on_ground": rows.each("altitude", lambda altitude: altitude == "ground", "?"),
        "alt_m": np.where(geometric, np.nan, alt_m),
        "gnss_alt_m": np.where(geometric, alt_m, rows.numbers("alt_geom") * FOOT_M),
        "speed_mps": rows.numbers("gs") * KNOT_MPS,
        "track_deg": rows.numbers("track"),
        "vertical_rate_mps": rows.numbers("rate") * FOOT_PER_MINUTE_MPS,
        **_settings(_Rows([], [details])),
        **dict(zip(("callsign", "category", "source"), zip(*names, strict=True), strict=True)),
    }


def _is_geometric(flags: int | None) -> bool:
    return bool((flags or 0) & _GEOMETRIC_ALTITUDE)


def _states(rows: _Rows) -> Columns:
    written_s, fix_s = rows.of_reply("time", _seconds), rows.numbers("time_position")
    return {
        "time_s": np.where(fix_s > 0, fix_s, written_s),
        "written_s": written_s,
        "address": rows.each("icao24", address_of, "i8"),
        "callsign": rows.each("callsign", callsign_of, "S8"),
        "on_ground": rows.each("on_ground", bool, "?"),
        "alt_m": rows.numbers("baro_altitude"),
        "gnss_alt_m": rows.numbers("geo_altitude"),
        "speed_mps": rows.numbers("velocity"),
        "track_deg": rows.numbers("true_track"),
        "vertical_rate_mps": rows.numbers("vertical_rate"),
        "squawk": rows.each("squawk", squawk_of, "S4"),
        "source": rows.each("position_source", source_of, "u1"),
        "category": rows.each("category", category_of, "S2"),
    }


def _track(rows: _Rows) -> Columns:
    return {
        "time_s": rows.numbers("time"),
        "address": rows.of_reply("icao24", address_of),
        "callsign": rows.of_reply("callsign", callsign_of),
        "on_ground": rows.each("on_ground", bool, "?"),
        "alt_m": rows.numbers("baro_altitude"),
        "track_deg": rows.numbers("true_track"),
    }


class _Kind(NamedTuple):
    name: str
    item: type
    columns: Callable[[_Rows], Columns]


_KINDS = {
    "aircraft": _Kind("readsb aircraft.json", Plane, _aircraft),
    "ac": _Kind("readsb aircraft.json", Plane, _aircraft),
    "trace": _Kind("readsb trace", Point, _trace),
    "states": _Kind("OpenSky REST reply", Vector, _states),
    "path": _Kind("OpenSky track", Waypoint, _track),
}
_DECODER = msgspec.json.Decoder(Reply, strict=False)


def is_reply(value: dict[str, Any]) -> bool:
    """A row of a table may have such a name too, but has no list there, or has a position of its own."""
    listed = [key for key in _KINDS.keys() & value.keys() if value[key] is None or isinstance(value[key], list)]
    return bool(listed) and "lat" not in value and "latitude" not in value


def leniently(value: dict[str, Any], reading: Reading) -> Reply:
    """For a reply that does not fit its types. A bad aircraft costs only itself."""

    def fitted(value: Any, kind: type) -> Any:
        try:
            return msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError:
            reading.dropped["bad_reply"] += 1
            return None

    lists = {key: value[key] for key in _KINDS if isinstance(value.get(key), list)}
    reply: Reply = fitted(value | dict.fromkeys(lists), Reply) or Reply()
    for key, items in lists.items():
        setattr(reply, key, [item for each in items if (item := fitted(each, _KINDS[key].item))])
    return reply


def decode(data: bytes, reading: Reading) -> list[Reply]:
    """The replies in `data`, up to the first thing that is none."""
    try:
        return _DECODER.decode_lines(data)  # which takes any run of JSON values
    except (ValueError, RecursionError) as error:
        reading.found.setdefault("a bad reply", f"one where {error}"[:200])
        text, replies = data.decode(errors="replace").lstrip(), []
    while text:
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            reading.dropped["bad_reply"] += 1
            break
        replies.append(leniently(value, reading))
        text = text[end:].lstrip()
    return replies


def parse(replies: Sequence[Reply], reading: Reading) -> Parsed:
    """Its `rows` number the replies."""
    parts = []
    for key, kind in _KINDS.items():
        if (rows := _Rows(replies, [getattr(reply, key) or () for reply in replies])).items:
            reading.found["layout"] = kind.name
            columns = kind.columns(rows)
            time_s, written_s = columns.pop("time_s"), columns.pop("written_s", None)
            place = {name: rows.numbers(name) for name in ("lat", "lon")}
            kept = sift_states(reading.dropped, time_s=np.zeros(len(time_s)), **place, **columns)
            parts.append(Parsed.of(kept, time_s, Clock.UNIX, written_s).renumbered(rows.reply))
    return Parsed.joined(parts)


def read(content: Content, reading: Reading) -> Iterator[Parsed]:
    """Each reply begins as the first does. Cutting the log there lets a damaged reply cost only itself."""
    first_key = _FIRST_KEY.match(content.head)
    start = re.compile(rb"\{\s*%s\s*:" % (first_key[1] if first_key else b'"now"'))
    data = bytearray()
    for block in chain(content.blocks(), [None]):
        searched = len(data)
        data += block or b""
        if len(data) > MAX_DOCUMENT_BYTES:
            raise GeoATFError(f"a JSON document may be at most {MAX_DOCUMENT_BYTES >> 20} MiB")
        if block is None or (len(data) > BLOCK_BYTES and start.search(data, max(searched, 1))):
            cuts = [0, *(match.start() for match in start.finditer(data, 1)), *([] if block else [len(data)])]
            pieces = [bytes(data[begin:end]) for begin, end in pairwise(cuts)]
            del data[: cuts[-1]]
            yield parse([reply for piece in pieces for reply in decode(piece, reading)], reading)
