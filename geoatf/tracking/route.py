"""The loop over every report. It only files them, and stops for the one in fifty that needs pyModeS or a track."""

from collections.abc import Iterator
from typing import Any

from geoatf.compiled import kernel
from geoatf.reports import Kind
from geoatf.tracking.latest import (
    DUE_MS,
    EARLIER,
    EARLIER_VELOCITY,
    HEARD_MS,
    KEY,
    MAX_GAP_S,
    NO_PAYLOAD,
    PAYLOADS,
    STATE_ALT_M,
    TIMES_MS,
)

UNPLACED = -1  # in place of a kind: the caller is to find or make the report's track, and enter it in the index
_EARLIER_MS = 3_000
_STATE, _VELOCITY, _SURFACE = int(Kind.STATE), int(Kind.VELOCITY), int(Kind.SURFACE)


@kernel
def route(
    reports: Any, partition: int, index: Any, words: Any, states: Any, stale: Any
) -> Iterator[tuple[int, int, int, int, int]]:
    """Yields (row, address, time_ms, kind, payload) for each position that is due or on the ground, before filing it.

    `index` is a cache of slots by key. An UNPLACED report comes with its entry there in place of a payload.
    """
    for row in range(len(reports)):
        report = reports[row]
        address, time_ms, kind = int(report.address), report.time_ms, int(report.kind)
        key = partition << 32 | address
        entry = (key * 2654435761 >> 8) & (len(index) - 1)
        slot = index[entry]
        if words[slot, KEY] != key or abs(time_ms - words[slot, HEARD_MS]) > 1000 * MAX_GAP_S:
            yield row, address, time_ms, UNPLACED, entry
            slot = index[entry]
            if words[slot, KEY] != key:
                continue
        if time_ms <= words[slot, TIMES_MS + kind]:
            stale[0] += 1
            continue
        payload = NO_PAYLOAD
        if kind != _STATE:
            payload = 0
            for byte in range(4, 11):
                payload = payload << 8 | report.frame[byte]
        if kind >= _SURFACE or (kind <= _STATE and time_ms >= words[slot, DUE_MS]):
            yield row, address, time_ms, kind, payload
        elif _STATE <= kind <= _VELOCITY and time_ms < words[slot, DUE_MS] - _EARLIER_MS:
            words[slot, TIMES_MS + EARLIER], words[slot, PAYLOADS + EARLIER] = time_ms, payload
            if kind == _STATE:
                states[slot, EARLIER_VELOCITY] = report.speed_mps
                states[slot, EARLIER_VELOCITY + 1] = report.track_deg
                states[slot, EARLIER_VELOCITY + 2] = report.vertical_rate_mps
        words[slot, TIMES_MS + kind] = words[slot, HEARD_MS] = time_ms
        words[slot, PAYLOADS + kind] = payload
        if kind == _STATE:
            states[slot, STATE_ALT_M] = report.alt_m
