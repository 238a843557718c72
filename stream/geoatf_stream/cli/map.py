"""`geoatf map`"""

import asyncio
from typing import Annotated

import structlog
import typer

from geoatf_stream.cli.options import Host
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.tasks import on_stop_signal


def map(
    kafka: Kafka,
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Port to listen on; 0 takes a free one.")] = 8080,
    tiles: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Map tiles with {z}, {x} and {y}, in place of the built-in coasts."),
    ] = None,
    attribution: Annotated[str, typer.Option(help="The credit that those tiles ask for.")] = "",
    label: Annotated[str, typer.Option(help="Says on the page what the traffic is.")] = "",
) -> None:
    """Serve a live map of forecasts and alerts, and the HTTP API. Set GEOATF_API_TOKEN to ask for a token."""
    from geoatf_stream.map.server import serve_map

    async def serve() -> None:
        stopping = asyncio.Event()
        on_stop_signal(stopping.set)
        async with serve_map(kafka, host, port, tiles=tiles, attribution=attribution, label=label) as url:
            structlog.get_logger().info("serving the map and the HTTP API", url=url)
            await stopping.wait()

    asyncio.run(serve())
