"""Serving HTTP for as long as a block runs."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from geoatf.errors import GeoATFError


@asynccontextmanager
async def listening(
    app: web.Application, host: str, port: int | None, option: str = "--port", usual_port: int = 0
) -> AsyncIterator[str]:
    """Serves an application, and gives its URL. Port 0 is any free one; None is `usual_port` if free, or else any."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        for number in (usual_port, 0) if port is None else (port,):
            try:
                await web.TCPSite(runner, host, number).start()
                break
            except OSError as error:
                cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        else:
            raise GeoATFError(f"cannot listen on {host}:{number}: {cause}. Change --host or {option}")
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()
