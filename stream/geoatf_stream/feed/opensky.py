"""Polls the OpenSky Network's REST API, within its daily credits."""

import asyncio
import os
import time
from collections import deque
from collections.abc import AsyncGenerator
from http import HTTPStatus

import aiohttp
import msgspec
import structlog

from geoatf.errors import GeoATFError
from geoatf.ingest.clock import timed
from geoatf.ingest.parsed import Reading
from geoatf.ingest.parser import Parser
from geoatf.reports import Box
from geoatf_stream.feed.piece import MistakeError, Piece
from geoatf_stream.feed.settings import Live
from geoatf_stream.feed.web import DAY_S, TIMEOUT, body_of, proxy_for, retry_after_s

log = structlog.get_logger()

TERMS = "for non-profit research and education only, and not to be passed on: opensky-network.org/about/terms-of-use"

_SHORTEST_S, _LONGEST_S = 10, 30  # it has nothing newer before the one; forecasts thin out beyond the other
_AREAS_DEG2 = (25, 100, 400)  # a call costs a credit, and another for each of these that its box exceeds
_RENEW_EARLY_S = 60


class _Token(msgspec.Struct):
    access_token: str
    expires_in: float = 1800


class OpenSky:
    """Outlives its connections, so that reconnecting spends no more credits than polling does."""

    def __init__(self, live: Live, box: Box | None, reading: Reading) -> None:
        self._live, self._parser, self._dropped = live, Parser(reading), reading.dropped
        self._client = {
            name: os.environ.get(f"GEOATF_OPENSKY_{name.upper()}", "") for name in ("client_id", "client_secret")
        }
        if any(self._client.values()) != all(self._client.values()):
            raise GeoATFError("set both GEOATF_OPENSKY_CLIENT_ID and GEOATF_OPENSKY_CLIENT_SECRET, or neither")
        if box and box.west > box.east:
            box = box._replace(west=-180, east=180)  # the API has no box across the date line
        self._query = dict(zip(("lomin", "lamin", "lomax", "lamax"), box, strict=True)) if box else {}
        area = (box.east - box.west) * (box.north - box.south) if box else 360 * 180
        cost = 1 + sum(area > bound for bound in _AREAS_DEG2)
        credits = live.opensky_credits or (4000 if self._client["client_id"] else 400)
        if credits < cost:
            raise GeoATFError(f"a call for this area costs {cost} credits, which is more than --opensky-credits")
        self._calls_s: deque[float] = deque(maxlen=credits // cost)  # a day's allowance
        self._interval_s = live.poll_interval or min(max(DAY_S / (credits // cost), _SHORTEST_S), _LONGEST_S)
        self._next_s = self._token_until_s = 0.0
        self._headers: dict[str, str] = {}
        hours = min(24, round(credits // cost * self._interval_s / 3600, 1))
        log.warning("OpenSky's data is " + TERMS)
        log.info("polling OpenSky", every_s=round(self._interval_s, 1), credits_a_call=cost, hours_a_day=hours)

    async def connect(self) -> AsyncGenerator[Piece, None]:
        async with aiohttp.ClientSession(timeout=TIMEOUT) as session:
            while True:
                await self._wait_turn()
                await self._sign_in(session)
                self._calls_s.append(time.monotonic())
                self._next_s = time.monotonic() + self._interval_s
                url = f"{self._live.opensky_api_url}/states/all"
                query = self._query | {"extended": 1}  # for the emitter category
                async with session.get(url, params=query, headers=self._headers, proxy=proxy_for(url)) as response:
                    if response.status == HTTPStatus.TOO_MANY_REQUESTS:
                        self._next_s = max(self._next_s, time.monotonic() + (retry_after_s(response.headers) or 3600))
                        log.warning("OpenSky's credits are spent", wait_s=round(self._next_s - time.monotonic()))
                        continue
                    if response.status == HTTPStatus.UNAUTHORIZED:
                        self._token_until_s = 0
                    parsed = await asyncio.to_thread(self._parser.push_reply, await body_of(response))
                yield Piece(timed(parsed.reports, parsed.stamps, self._dropped))

    async def _wait_turn(self) -> None:
        if len(self._calls_s) == self._calls_s.maxlen and self._calls_s[0] + DAY_S > self._next_s:
            self._next_s = self._calls_s[0] + DAY_S
            log.warning("the day's OpenSky credits are spent", wait_s=round(self._next_s - time.monotonic()))
        await asyncio.sleep(self._next_s - time.monotonic())

    async def _sign_in(self, session: aiohttp.ClientSession) -> None:
        if not self._client["client_id"] or time.monotonic() < self._token_until_s:
            return
        url, form = self._live.opensky_token_url, {"grant_type": "client_credentials", **self._client}
        async with session.post(url, data=form, proxy=proxy_for(url), allow_redirects=False) as response:
            if response.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED):
                raise MistakeError("it refuses GEOATF_OPENSKY_CLIENT_ID and GEOATF_OPENSKY_CLIENT_SECRET")
            try:
                token = msgspec.json.decode(await body_of(response), type=_Token)
            except msgspec.DecodeError:
                raise ConnectionError("its sign-in gave no token") from None
        self._headers = {"Authorization": f"Bearer {token.access_token}"}
        self._token_until_s = time.monotonic() + token.expires_in - _RENEW_EARLY_S
