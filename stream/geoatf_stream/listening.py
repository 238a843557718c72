"""Serving HTTP for as long as a block runs."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from geoatf.errors import GeoATFError


@asynccontextmanager
async def listening(app: web.Application, host: str, port: int, option: str = "--port") -> AsyncIterator[str]:
    """Serves an application, and gives its URL. Port 0 is any free one."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise GeoATFError(f"cannot listen on {host}:{port}: {cause}. Change --host or {option}") from None
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()
