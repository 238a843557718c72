"""The compiled loop over every report."""

from collections.abc import Iterator
from typing import Any

from geoatf.compiled import kernel
from geoatf.reports import Kind
from geoatf.tracking.latest import MAX_GAP_S, NO_PAYLOAD

_EARLIER_MS = 3_000


@kernel
def file_reports(
    reports: Any, partition: int, index: Any, table: Any, late: Any
) -> Iterator[tuple[int, int, int, int, int, int]]:
    """File each report. Stop first for the one in fifty that is a due position or on the ground, or has no track.

    Yields (row, address, time_ms, kind, payload, missing_entry). `index` is a cache of rows of `table`. Unless
    `missing_entry` is -1, the caller is only to find the report's track and put it at that place in the index.
    """
    for row in range(len(reports)):
        report = reports[row]
        address, time_ms, kind = int(report.address), report.time_ms, int(report.kind)
        key = partition << 32 | address
        entry = (key * 2654435761 >> 8) & (len(index) - 1)
        slot = index[entry]
        if table[slot].key != key or abs(time_ms - table[slot].heard_ms) > 1000 * MAX_GAP_S:
            yield row, address, time_ms, kind, NO_PAYLOAD, entry
            slot = index[entry]
            if table[slot].key != key:
                continue
        if time_ms <= table[slot].time_ms[kind]:
            late[0] += 1
            continue
        payload, is_state = NO_PAYLOAD, kind == Kind.STATE.value
        if not is_state:
            payload = 0
            for byte in range(4, 11):
                payload = payload << 8 | report.frame[byte]
        stops = kind >= Kind.SURFACE.value or (kind <= Kind.STATE.value and time_ms >= table[slot].due_ms)
        if stops:
            yield row, address, time_ms, kind, payload, -1
        latest = table[slot]  # only now, since a record that is kept across a yield becomes a copy
        if not stops and (is_state or kind == Kind.VELOCITY.value) and time_ms < latest.due_ms - _EARLIER_MS:
            latest.earlier_ms, latest.earlier_payload, velocity = time_ms, payload, latest.earlier_velocity
            velocity[0], velocity[1], velocity[2] = report.speed_mps, report.track_deg, report.vertical_rate_mps
        latest.time_ms[kind], latest.payload[kind], latest.heard_ms = time_ms, payload, time_ms
        if is_state:
            latest.state_alt_m = report.alt_m
