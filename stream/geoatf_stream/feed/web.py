"""Polls a receiver's aircraft.json, or any URL that answers in one of the JSON forms that files have."""

import asyncio
import time
from collections.abc import AsyncGenerator, Mapping
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from geoatf.errors import GeoATFError
from geoatf.ingest.formats.replies import MAX_REPLY_BYTES
from geoatf.ingest.live import LiveClock
from geoatf.ingest.parsed import Reading
from geoatf.ingest.parser import Parser
from geoatf_stream.feed.piece import Piece
from geoatf_stream.feed.settings import Address, Live

TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=10)
DAY_S = 86_400
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


def proxy_for(url: str) -> str | None:
    """By HTTPS_PROXY, HTTP_PROXY and NO_PROXY. aiohttp's `trust_env` would also send passwords from ~/.netrc."""
    parts = urlsplit(url)
    proxy = None if proxy_bypass(parts.netloc.rpartition("@")[2]) else getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def retry_after_s(headers: Mapping[str, str] | None) -> float:
    """How long a server asks us to stay away, up to a day. It may give seconds or a date."""
    wait = headers and (headers.get("X-Rate-Limit-Retry-After-Seconds") or headers.get("Retry-After"))
    try:
        wait_s = mktime_tz(date) - time.time() if (date := parsedate_tz(wait or "")) else float(wait or 0)
    except (ValueError, OverflowError):
        return 0
    return min(wait_s, DAY_S) if wait_s > 0 else 0


async def body_of(response: aiohttp.ClientResponse) -> bytes:
    if response.status in _REFUSALS:
        raise GeoATFError(f"it answers HTTP {response.status}")
    response.raise_for_status()
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise GeoATFError(f"its reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
    return bytes(body)


class Poller:
    def __init__(self, address: Address, reading: Reading, live: Live) -> None:
        self._url, self._live, self._parser, self._clock = address.url, live, Parser(reading), LiveClock(reading)

    async def connect(self) -> AsyncGenerator[Piece, None]:
        loop = asyncio.get_running_loop()
        last, changed_s = b"", loop.time()
        async with aiohttp.ClientSession(timeout=TIMEOUT) as session:
            while True:
                asked_s = loop.time()
                async with session.get(self._url, proxy=proxy_for(self._url)) as response:
                    body, now_ms = await body_of(response), round(time.time() * 1000)
                if body != last:
                    last, changed_s = body, asked_s
                    yield Piece(self._clock.push(await asyncio.to_thread(self._parser.push_reply, body), now_ms))
                if asked_s - changed_s > self._live.silence_timeout:
                    raise TimeoutError(f"its reply has not changed for {self._live.silence_timeout:g} s")
                await asyncio.sleep(asked_s + (self._live.poll_interval or 1) - loop.time())
