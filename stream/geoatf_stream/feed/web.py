"""Polls a receiver's aircraft.json, or any URL that answers in one of the JSON forms that files have."""

import asyncio
from collections.abc import AsyncGenerator
from http import HTTPStatus

import aiohttp

from geoatf.errors import GeoATFError
from geoatf.ingest.clock import timed
from geoatf.ingest.formats.json import MAX_REPLY_BYTES, DocumentParser, load
from geoatf.ingest.parsed import Parsed, Reading
from geoatf.ingest.parser import is_json
from geoatf.reports import Reports
from geoatf_stream.feed.piece import Piece
from geoatf_stream.feed.settings import Address, Live

TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=10)
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


async def body_of(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise GeoATFError(f"its reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
    return bytes(body)


def reports_of(body: bytes, parser: DocumentParser) -> Reports:
    try:
        if is_json(body):
            parsed = Parsed.joined(list(parser.parse([load(body)])))
            return timed(parsed.reports, parsed.stamps, parser.reading.dropped)
    except ValueError:
        pass
    raise GeoATFError(f"its reply begins {body[:40]!r}, which is not aircraft.json")


class Poller:
    def __init__(self, address: Address, reading: Reading, live: Live) -> None:
        self._url, self._live, self._parser = address.url, live, DocumentParser(reading)
        self._proven = False

    async def connect(self) -> AsyncGenerator[Piece, None]:
        """A URL that has never worked is a mistake, and ends the feed. One that has worked is retried."""
        loop = asyncio.get_running_loop()
        last, changed_s = b"", loop.time()
        async with aiohttp.ClientSession(timeout=TIMEOUT) as session:
            while True:
                asked_s = loop.time()
                try:
                    body = await self._get(session)
                    if body != last:
                        last, changed_s = body, asked_s
                        reports = await asyncio.to_thread(reports_of, body, self._parser)
                        self._proven = True
                        yield Piece(reports)
                except GeoATFError as error:
                    if self._proven:
                        raise ConnectionError(str(error)) from None
                    raise
                if asked_s - changed_s > self._live.silence_timeout:
                    raise TimeoutError(f"its reply has not changed for {self._live.silence_timeout:g} s")
                await asyncio.sleep(asked_s + (self._live.poll_interval or 1) - loop.time())

    async def _get(self, session: aiohttp.ClientSession) -> bytes:
        async with session.get(self._url) as response:
            if response.status in _REFUSALS:
                raise GeoATFError(f"it answers HTTP {response.status}")
            response.raise_for_status()
            return await body_of(response)
