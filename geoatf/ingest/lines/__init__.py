"""The lines of `adsb.raw`: reports to text and back, exactly."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoatf.frames import from_frames
from geoatf.ingest.lines import scan, states
from geoatf.ingest.lines.scan import MAX_LINE_BYTES, Form, Scan
from geoatf.reports import Reports, is_state, is_time, screen
from geoatf.rows import as_rows
from geoatf.units import Ints

__all__ = ["MAX_LINE_BYTES", "MAX_RECORD_BYTES", "Decoded", "decode", "encode"]

MAX_RECORD_BYTES = 4 * 1024 * 1024

_FAULTS = {Form.TRUNCATED: "truncated_frame", Form.OTHER: "bad_line", Form.TOO_LONG: "line_too_long"}


class Decoded(NamedTuple):
    reports: Reports  # in the order of their lines
    record: Ints  # for each report, the index of the record that held it
    rejected: dict[int, str]  # the records that held a bad line, each with one reason


def encode(reports: Reports) -> bytes:
    """One line a report, in order, each ending in a line break."""
    state = is_state(reports)
    if not state.any():
        return scan.write(reports["time_ms"], reports["frame"])
    if state.all():
        return states.write(reports)
    kinds = [iter(encode(reports[rows]).splitlines(keepends=True)) for rows in (~state, state)]
    return b"".join([next(kinds[kind]) for kind in state.tolist()])


def decode(records: Sequence[bytes | None], timestamps_ms: ArrayLike, dropped: Counter[str]) -> Decoded:
    """The reports in many records. A line with no time of its own takes its record's timestamp."""
    values = [record or b"" for record in records]
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    rejected = {}
    for index in np.flatnonzero(sizes > MAX_RECORD_BYTES).tolist():
        values[index], sizes[index], rejected[index] = b"", 0, "record_too_large"
        dropped["record_too_large"] += 1
    data = b"\n".join([*values, b""])
    lines = scan.scan(data)
    lines_each = np.diff(np.searchsorted(lines.offsets, np.cumsum(sizes + 1)), prepend=0)
    record = np.repeat(np.arange(len(values)), lines_each)
    reports, line = to_reports(data, lines, dropped)
    time_s = lines.stamp[line]
    if (untimed := np.isnan(time_s) | (lines.form[line] == Form.CLOCKED)).any():
        time_s[untimed] = np.asarray(timestamps_ms, np.float64)[record[line[untimed]]] / 1000
    for form, reason in _FAULTS.items():
        rejected.update(dict.fromkeys(np.unique(record[np.flatnonzero(lines.form == form)]).tolist(), reason))
    timed = is_time(time_s)
    rejected.update(dict.fromkeys(record[line[~timed]].tolist(), "bad_time"))
    return Decoded(stamped(reports, time_s, dropped), record[line[timed]], rejected)


def to_reports(data: bytes, lines: Scan, dropped: Counter[str]) -> tuple[Reports, Ints]:
    """The reports in scanned lines, not yet timed, and the line of each.

    What JSON lines hold is filled into `lines`, so that `lines.stamp` ends up with the time that each line gives.
    """
    state_lines, vectors = _read_json(data, lines)
    counts = np.bincount(lines.form, minlength=len(Form))
    for form, reason in {**_FAULTS, Form.SHORT: "not_adsb"}.items():
        if counts[form]:
            dropped[reason] += int(counts[form])
    # Until a report is timed, its time holds its line number, which so follows it through every check.
    frame_lines = np.flatnonzero(lines.form <= Form.CLOCKED)
    reports = from_frames(dropped, frame_lines / 1000, lines.frames.take(frame_lines, axis=0))
    if vectors:
        reports = Reports(
            as_rows(
                np.concatenate([reports, states.to_reports(vectors, state_lines / 1000, dropped)], dtype=reports.dtype)
            )
        )
        reports = reports.take(np.argsort(reports["time_ms"], kind="stable"))
    return reports, reports["time_ms"].copy()


def stamped(reports: Reports, time_s: NDArray[np.float64], dropped: Counter[str]) -> Reports:
    """`reports` with these times, less those whose time cannot be one."""
    keep = screen({"bad_time": is_time(time_s)}, dropped)
    if not keep.all():
        reports, time_s = reports.compress(keep), time_s[keep]
    reports["time_ms"] = np.rint(time_s * 1000)
    return reports


def _read_json(data: bytes, lines: Scan) -> tuple[Ints, list[states.State]]:
    """Puts jet1090's frames into `lines`, and returns the state vectors with their line numbers."""
    rows = np.flatnonzero(lines.form == Form.JSON)
    if not rows.size:
        return rows, []
    spans = zip(lines.offsets[rows].tolist(), lines.offsets[rows + 1].tolist(), strict=True)
    parsed = [states.parse_state(data[start:end]) for start, end in spans]
    good = np.array([state is not None for state in parsed])
    lines.form[rows[~good]] = Form.OTHER
    rows, found = rows[good], [state for state in parsed if state is not None]
    lines.stamp[rows] = np.array([state.lastposupdate or state.timestamp or state.time for state in found], np.float64)
    framed = np.array([state.frame is not None for state in found], np.bool_)
    if texts := [state.frame.encode() for state in found if state.frame is not None]:
        inner = scan.scan(b"".join(texts), np.cumsum([0, *map(len, texts)]))
        lines.form[rows[framed]] = np.where(inner.form == Form.UNTIMED, Form.TIMED, np.clip(inner.form, 0, Form.OTHER))
        lines.frames[rows[framed]] = inner.frames
    return rows[~framed], [state for state in found if state.frame is None]
