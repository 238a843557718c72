"""Answers that are written piece by piece, so that neither a large one nor a slow client holds up the others."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from aiohttp import web

STALLED_S = 30.0


async def send(request: web.Request, content_type: str, pieces: AsyncGenerator[bytes, None]) -> web.StreamResponse:
    """The next piece is made only once the client has taken the last. One that takes nothing for long is dropped."""
    # The second header keeps nginx from holding pieces back.
    response = web.StreamResponse(headers={"Content-Type": content_type, "X-Accel-Buffering": "no"})
    try:
        await response.prepare(request)
        async with aclosing(pieces):
            async for piece in pieces:
                async with asyncio.timeout(STALLED_S):
                    await response.write(piece)
                await asyncio.sleep(0)
    except (TimeoutError, ConnectionError):
        if request.transport:
            request.transport.abort()
    return response
