"""`/v1/events`: what stands now, and then every message as it comes, as server-sent events."""

import time
from collections.abc import AsyncGenerator, Iterator
from typing import Literal

import msgspec
from aiohttp import web

from geoatf_stream.api import query
from geoatf_stream.api.events import Filter, frame
from geoatf_stream.api.lists import in_pieces, wanted_aircraft, wanted_open
from geoatf_stream.api.sending import send
from geoatf_stream.api.sky import Sky
from geoatf_stream.api.status import status_of

MOST_STREAMS = 500
STATUS_EVERY_S = 1.0
_RETRY = b"retry: 1000\n\n"


class Reset(msgspec.Struct):
    """Forget what you hold: all that stands follows. With `missed`, the stream could not go on from where it was."""

    reason: Literal["start", "missed"]


class Streams:
    def __init__(self, sky: Sky) -> None:
        self._sky, self._open = sky, 0
        self._status, self._status_at = b"", 0.0

    async def handle(self, request: web.Request) -> web.StreamResponse:
        wanted = query.filter_of(request)
        if self._open >= MOST_STREAMS:
            message = f"This server has its {MOST_STREAMS} streams open."
            raise web.HTTPServiceUnavailable(text=message, headers={"Retry-After": "10"})
        last_id = request.headers.get("Last-Event-ID") or request.query.get("last_event_id")
        self._open += 1
        try:
            return await send(request, "text/event-stream", self._stream(wanted, last_id))
        finally:
            self._open -= 1

    async def _stream(self, wanted: Filter, last_id: str | None) -> AsyncGenerator[bytes, None]:
        log = self._sky.events
        position, reset = log.position_of(last_id or ""), Reset("missed" if last_id else "start")
        status_at = 0.0
        yield _RETRY
        while True:
            if not log.holds(position):
                # These have no ids, so a client that is cut off among them gets them all again.
                position, status_at = log.end, 0.0
                yield frame("reset", msgspec.json.encode(reset))
                for piece in self._standing(wanted):
                    yield piece
            elif time.time() - status_at >= STATUS_EVERY_S:
                status_at = time.time()
                yield frame("status", self._shared_status(), log.id_of(position))
            elif batch := log.batch_at(position):
                yield batch.select(wanted, position)
                position = batch.end
            else:
                await log.grown.wait()
            reset = Reset("missed")

    def _standing(self, wanted: Filter) -> Iterator[bytes]:
        sky, now = self._sky, time.time()
        aircraft = wanted_aircraft(sky, wanted) if "forecast" in wanted.types else []
        alerts = wanted_open(sky.alerts, wanted) if "alert" in wanted.types else []
        zone_events = wanted_open(sky.zone_events, wanted) if "zone" in wanted.types else []
        yield from in_pieces(frame("forecast", each.message) for each in aircraft if not each.is_stale(now))
        yield from in_pieces(frame("alert", msgspec.json.encode(each.message)) for each in alerts)
        yield from in_pieces(frame("zone", msgspec.json.encode(each.message)) for each in zone_events)

    def _shared_status(self) -> bytes:
        """In a gap it takes a pass over all aircraft, which each stream must not repeat."""
        if (now := time.time()) - self._status_at > 0.1:
            self._status, self._status_at = msgspec.json.encode(status_of(self._sky, now)), now
        return self._status
