"""A receiver's TCP port. What it speaks is told from its bytes, whatever the URL calls it."""

import asyncio
import time
from collections.abc import AsyncGenerator

import structlog

from geoatf.errors import GeoATFError
from geoatf.ingest.live import LiveClock
from geoatf.ingest.parsed import Reading
from geoatf.ingest.parser import Parser
from geoatf_stream.feed.piece import Piece
from geoatf_stream.feed.settings import Address

log = structlog.get_logger()

_CONNECT_S = 10
_READ_BYTES = 1 << 18
_GATHER_S = 0.02  # a read costs about the same for one frame as for a hundred


async def connect(address: Address, reading: Reading, silence_s: float) -> AsyncGenerator[Piece, None]:
    try:
        async with asyncio.timeout(_CONNECT_S):
            reader, writer = await asyncio.open_connection(address.host, address.port, limit=_READ_BYTES)
    except TimeoutError:
        raise TimeoutError(f"no answer in {_CONNECT_S} s") from None
    except UnicodeError:
        raise GeoATFError("that is not a host name") from None
    parser, clock, mixed = Parser(reading), LiveClock(reading), False
    try:
        while True:
            try:
                async with asyncio.timeout(silence_s):
                    data = await reader.read(_READ_BYTES)
            except TimeoutError:
                raise TimeoutError(f"silent for {silence_s:g} s") from None
            if not data:
                return
            now_ms = round(time.time() * 1000)
            yield Piece(clock.push(parser.push(data), now_ms))
            if not mixed and (mixed := clock.receiver.mixed):
                log.warning("the port mixes receivers' clocks, so frames are timed by arrival", source=address.name)
            await asyncio.sleep(0 if len(data) == _READ_BYTES else _GATHER_S)
    finally:
        writer.close()
