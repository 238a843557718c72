"""Serves the map and the HTTP API on one port."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog

from geoatf_stream.api.access import LOOPBACK, TOKEN_VARIABLE, token_from_environment
from geoatf_stream.api.follow import follow
from geoatf_stream.api.sky import Sky
from geoatf_stream.api.source import Source
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from geoatf_stream.listening import listening
from geoatf_stream.map.app import build_app

log = structlog.get_logger()


@asynccontextmanager
async def serve_map(
    kafka: Kafka,
    host: str = "127.0.0.1",
    port: int | None = 8080,
    *,
    tiles: str | None = None,
    attribution: str = "",
    label: str = "",
    source: Source | None = None,
) -> AsyncIterator[str]:
    """Serves while the block runs, and gives the URL. With no port, it takes 8080 if that is free.

    `label` says on the page what the traffic is, in place of the words for the source's kind.
    """
    sky, token, local = Sky(source), token_from_environment(), host in LOOPBACK
    app = build_app(sky, local=local, token=token, tiles=tiles, attribution=attribution, label=label)
    async with listening(app, host, port, usual_port=8080) as url:
        if not (local or token):
            log.warning(f"anyone who can reach this port sees the traffic; set {TOKEN_VARIABLE} to ask for a token")
        await ensure_topics(kafka, "forecasts", "alerts")
        following = asyncio.create_task(follow(sky, kafka))
        following.add_done_callback(
            lambda task: task.cancelled() or log.error("the map stopped", exc_info=task.exception())
        )
        try:
            yield url
        finally:
            following.cancel()
            await asyncio.wait([following])
