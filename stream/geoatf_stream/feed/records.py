"""Other producers' Kafka records, in any line format that files can have."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import structlog
from aiokafka import ConsumerRecord

from geoatf.errors import GeoATFError
from geoatf.ingest import lines, sbs
from geoatf.ingest.documents import DocumentParser
from geoatf.ingest.lines.scan import Form
from geoatf.ingest.order import join
from geoatf.ingest.source import Reading
from geoatf.ingest.text import TextParser
from geoatf.reports import Reports

log = structlog.get_logger()

_ZONE_STEP_MS = 900_000  # every time zone is whole quarter hours from UTC
_FURTHEST_ZONE_MS = 14 * 3_600_000
_DELIVERY_MS = 30_000


def _family(record: ConsumerRecord) -> str:
    value = record.value
    if sbs.begins(value):
        return "sbs"
    if value.startswith((b"{", b"[")) and b'"baroaltitude"' not in value and b'"frame"' not in value:
        return "json"
    return "text"


class RecordParser:
    def __init__(self, reading: Reading) -> None:
        self._dropped = reading.dropped
        self._text, self._sbs, self._json = TextParser(reading), sbs.SbsParser(reading), DocumentParser(reading)
        self._zone_ms: int | None = None
        self._complaints: set[str] = set()

    def parse(self, records: Sequence[ConsumerRecord]) -> Reports:
        usable = [record for record in records if record.value and len(record.value) <= lines.MAX_RECORD_BYTES]
        if oversize := sum(len(record.value or b"") > lines.MAX_RECORD_BYTES for record in records):
            self._dropped["record_too_large"] += oversize
        parts = []
        for family, members in groupby(sorted(usable, key=_family), _family):
            group = list(members)
            try:
                parts.append(self._parse(family, group))
            except GeoATFError as error:  # stopping would meet the same records again at every start
                self._dropped["bad_line"] += len(group)
                if family not in self._complaints:
                    self._complaints.add(family)
                    log.warning("skipping records that cannot be read", cause=str(error))
        return join(parts)

    def _parse(self, family: str, records: list[ConsumerRecord]) -> Reports:
        data = b"\n".join([*(record.value for record in records), b""])
        if family == "json":
            return join(list(self._json.parse_lines(data)))
        if family == "sbs":
            return self._to_utc(self._sbs.parse(data), records[-1].timestamp)
        reports, scanned = self._text.parse(data)
        record = np.searchsorted(np.cumsum([len(record.value) + 1 for record in records]), scanned.offsets, "right")
        written_s = np.array([record.timestamp for record in records])[record] / 1000
        untimed = np.isnan(scanned.stamp) | (scanned.form == Form.CLOCKED)
        return lines.stamped(reports, np.where(untimed, written_s, scanned.stamp), self._dropped)

    def _to_utc(self, reports: Reports, written_ms: int) -> Reports:
        """SBS is in local time. A record that was written whole quarter hours from its lines shows the zone."""
        if len(reports):
            apart_ms = written_ms - int(reports["time_ms"][-1])
            zone_ms = round(apart_ms / _ZONE_STEP_MS) * _ZONE_STEP_MS
            fits = abs(zone_ms) <= _FURTHEST_ZONE_MS and abs(apart_ms - zone_ms) < _DELIVERY_MS
            if self._zone_ms is None or (fits and abs(zone_ms - self._zone_ms) == 3_600_000):  # summer time
                self._zone_ms = zone_ms if fits else 0
            reports["time_ms"] += self._zone_ms
        return reports
