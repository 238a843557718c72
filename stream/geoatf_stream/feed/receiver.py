"""A receiver's TCP port. What it speaks is told from its bytes, whatever the URL calls it."""

import asyncio
import time
from collections.abc import AsyncGenerator

import numpy as np

from geoatf.errors import GeoATFError
from geoatf.ingest import lines, sbs
from geoatf.ingest.beast import BeastParser
from geoatf.ingest.clock import TickReader, is_clocked
from geoatf.ingest.content import LineJoiner
from geoatf.ingest.lines.scan import Form
from geoatf.ingest.order import join
from geoatf.ingest.source import Reading
from geoatf.ingest.text import TextParser
from geoatf.reports import Reports
from geoatf_stream.feed.anchor import Anchor
from geoatf_stream.feed.piece import Piece
from geoatf_stream.feed.settings import Address

_CONNECT_S = 10
_READ_BYTES = 1 << 18
_TELLING_BYTES = 64  # more than the longest Beast frame, so Beast has shown its 0x1a, which text never has
_GATHER_S = 0.02  # a read costs about the same for one frame as for a hundred


class StreamParser:
    """The bytes of one connection as reports in Unix time."""

    def __init__(self, name: str, reading: Reading) -> None:
        self._dropped = reading.dropped
        self._first = b""
        self._binary: bool | None = None
        self._beast, self._joiner = BeastParser(reading.dropped), LineJoiner(reading.dropped)
        self._text, self._sbs = TextParser(reading), sbs.SbsParser(reading)
        self._ticks, self._anchor = TickReader(reading), Anchor(name, reading.dropped)

    def push(self, data: bytes, now_ms: int) -> Reports:
        if self._binary is None:
            data = self._first = self._first + data
            if len(data) < _TELLING_BYTES:
                return join([])
            self._binary = b"\x1a" in data[:_TELLING_BYTES]
        if self._binary:
            return self._by_ticks(self._beast.push(data), now_ms)
        if not (run := self._joiner.push(data)):
            return join([])
        try:
            if sbs.recognises(run):
                return self._anchor(self._sbs.parse(run), now_ms)  # its times are local, in a zone that it omits
            reports, scanned = self._text.parse(run)
        except GeoATFError:
            self._dropped["bad_line"] += run.count(b"\n")
            return join([])
        clocked = scanned.form == Form.CLOCKED
        ticking = reports.compress(clocked)
        ticking["time_ms"] = scanned.stamp[clocked]
        time_s = np.where(np.isnan(scanned.stamp), now_ms / 1000, scanned.stamp)[~clocked]
        return join([self._by_ticks(ticking, now_ms), lines.stamped(reports.compress(~clocked), time_s, self._dropped)])

    def _by_ticks(self, reports: Reports, now_ms: int) -> Reports:
        clocked = is_clocked(reports["time_ms"])
        untimed = reports.compress(~clocked)
        untimed["time_ms"] = now_ms
        return join([self._anchor(self._ticks.push(reports.compress(clocked)), now_ms), untimed])


async def connect(address: Address, reading: Reading, silence_s: float) -> AsyncGenerator[Piece, None]:
    try:
        async with asyncio.timeout(_CONNECT_S):
            reader, writer = await asyncio.open_connection(address.host, address.port, limit=_READ_BYTES)
    except TimeoutError:
        raise TimeoutError(f"no answer in {_CONNECT_S} s") from None
    except UnicodeError:
        raise GeoATFError("that is not a host name") from None
    parser = StreamParser(address.name, reading)
    try:
        while True:
            try:
                async with asyncio.timeout(silence_s):
                    data = await reader.read(_READ_BYTES)
            except TimeoutError:
                raise TimeoutError(f"silent for {silence_s:g} s") from None
            if not data:
                return
            yield Piece(parser.push(data, round(time.time() * 1000)))
            await asyncio.sleep(0 if len(data) == _READ_BYTES else _GATHER_S)
    finally:
        writer.close()
