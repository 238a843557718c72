"""The lines of `adsb.raw`: reports to text and back, exactly."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoatf.ingest.clock import record_times, timed
from geoatf.ingest.formats import scan, states
from geoatf.ingest.formats.scan import MAX_LINE_BYTES
from geoatf.ingest.parsed import Reading
from geoatf.ingest.parser import MAX_RECORD_BYTES, Parser
from geoatf.reports import Reports, is_state, is_time
from geoatf.units import Ints

__all__ = ["MAX_LINE_BYTES", "MAX_RECORD_BYTES", "Decoded", "decode", "encode"]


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
    parsed, rejected = Parser(Reading(dropped=dropped), plain=True).push_records(records)
    time_s = record_times(parsed, np.asarray(timestamps_ms, np.float64) / 1000)
    reports, record = timed(parsed.reports, time_s, dropped), parsed.rows
    if len(reports) < len(record):
        rejected.update(dict.fromkeys(record[~is_time(time_s)].tolist(), "bad_time"))
        record = record[is_time(time_s)]
    return Decoded(reports, record, rejected)
