"""Keeps every source connected, and merges what they give."""

import asyncio
import random
from collections import Counter, deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import partial

import aiohttp
import numpy as np
import structlog
from aiokafka.errors import KafkaError

from geoatf.errors import GeoATFError
from geoatf.ingest.duplicates import Deduplicator
from geoatf.ingest.options import Options
from geoatf.ingest.order import WINDOW_MS, join
from geoatf.ingest.parsed import Reading
from geoatf.ingest.reasons import why_nothing
from geoatf.ingest.selection import Selection
from geoatf.reports import Reports
from geoatf_stream.feed import receiver, topic, web
from geoatf_stream.feed.opensky import OpenSky
from geoatf_stream.feed.piece import MistakeError, Piece, Source
from geoatf_stream.feed.settings import PORTS, Live, parse_url
from geoatf_stream.kafka.clients import Unreachable
from geoatf_stream.kafka.settings import Kafka

log = structlog.get_logger()

FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 30.0
_TICK_S = 0.2
_QUEUED_PIECES = 64
_MOST_HELD = 500_000
_EXPLAIN_AFTER_S = 15


def source_of(url: str, dropped: Counter[str], live: Live, kafka: Kafka | None, options: Options, start: str) -> Source:
    address, reading = parse_url(url), Reading(options, dropped, live=True)
    if address.scheme in PORTS:
        return Source(address.name, partial(receiver.connect, address, reading, live.silence_timeout))
    if address.scheme == "opensky":
        return Source(address.name, OpenSky(live, options.box, reading).connect)
    if address.scheme != "kafka":
        return Source(address.name, web.Poller(address, reading, live).connect)
    if kafka is None:
        raise GeoATFError("kafka:// needs your own broker: use `geoatf feed`")
    if address.host == kafka.topic("raw"):
        raise GeoATFError(f"{address.name} is also where this feed writes. Name another with --raw-topic")
    return Source(address.name, partial(topic.connect, kafka, address.host, reading, start))


async def _keep_connected(source: Source, queue: asyncio.Queue[Piece]) -> None:
    """A source that has never worked and gives a wrong answer is a mistake, which ends the feed. Others are retried."""
    loop, retry_s, proven = asyncio.get_running_loop(), FIRST_RETRY_S, False
    while True:
        began_s, heard, asked_s, cause = loop.time(), False, 0.0, "closed by the other end"
        try:
            async with aclosing(source.connect()) as pieces:
                async for piece in pieces:
                    if not heard:
                        heard = proven = True
                        log.info("connected", source=source.name)
                    await queue.put(piece)
        except aiohttp.ClientResponseError as error:
            cause = f"HTTP {error.status}"  # its text has the whole URL, which may hold a key
            asked_s = web.retry_after_s(error.headers)
        except (OSError, aiohttp.ClientError, KafkaError, Unreachable) as error:
            plain = isinstance(error, OSError | KafkaError | Unreachable) and not isinstance(
                error, aiohttp.ServerTimeoutError
            )
            cause = (plain and str(error)) or type(error).__name__
        except GeoATFError as error:
            if not proven or isinstance(error, MistakeError):
                raise GeoATFError(f"{source.name}: {error}") from None
            cause = str(error)
        # A source that answers and hangs up at once must not be hammered either.
        if heard and loop.time() - began_s > 10 * FIRST_RETRY_S:
            retry_s = FIRST_RETRY_S
        log.warning("source lost", source=source.name, cause=cause, retry_s=max(retry_s, asked_s))
        await asyncio.sleep(max(retry_s * random.uniform(0.8, 1), asked_s))
        retry_s = min(2 * retry_s, LONGEST_RETRY_S)


class _Holding:
    """Keeps reports for a second, so that late ones can take their place."""

    def __init__(self) -> None:
        self._pieces: deque[tuple[float, Piece]] = deque()

    def __len__(self) -> int:
        return sum(len(piece.reports) for _, piece in self._pieces)

    def add(self, piece: Piece, now_s: float) -> None:
        self._pieces.append((now_s, piece))

    def release(self, now_s: float) -> tuple[Reports, list[Piece]]:
        """The pieces that have waited, and their reports with every earlier one, sorted."""
        waited = []
        while self._pieces and (self._pieces[0][0] <= now_s - WINDOW_MS / 1000 or len(self) > _MOST_HELD):
            waited.append(self._pieces.popleft()[1])
        parts = [piece.reports for piece in waited if len(piece.reports)]
        if parts:
            latest_ms = max(int(part["time_ms"].max()) for part in parts)
            for index, (arrived_s, piece) in enumerate(list(self._pieces)):
                if (early := piece.reports["time_ms"] <= latest_ms).any():
                    parts.append(piece.reports.compress(early))
                    self._pieces[index] = arrived_s, piece._replace(reports=piece.reports.compress(~early))
        reports = join(parts)
        return reports.take(np.argsort(reports["time_ms"], kind="stable")), waited


async def merged(sources: Sequence[Source], dropped: Counter[str], select: Selection) -> AsyncGenerator[Reports, None]:
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[Piece](_QUEUED_PIECES)
    holding, unique = _Holding(), Deduplicator(dropped)
    tasks = [asyncio.create_task(_keep_connected(source, queue)) for source in sources]
    explain_s = loop.time() + _EXPLAIN_AFTER_S
    try:
        while not select.finished:
            tick_s = loop.time() + _TICK_S
            while loop.time() < tick_s and len(holding) <= _MOST_HELD:
                try:
                    async with asyncio.timeout_at(tick_s):
                        holding.add(await queue.get(), loop.time())
                except TimeoutError:
                    break
            for task in tasks:
                if task.done():
                    task.result()
            reports, waited = holding.release(loop.time())
            reports = select(unique(reports))
            if len(reports):
                explain_s = np.inf
                yield reports
            elif loop.time() > explain_s and dropped:
                explain_s = np.inf
                log.warning("no usable report so far", why=why_nothing(dropped))
            for piece in waited:
                if piece.stored:
                    piece.stored()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
