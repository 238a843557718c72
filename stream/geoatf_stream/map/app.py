"""The map's page, tiles and data, with the HTTP API beside them. `/api/` is the page's own, and no contract."""

import asyncio
import re
import time
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from geoatf.errors import GeoATFError
from geoatf_stream.api.access import guard
from geoatf_stream.api.routes import api_routes
from geoatf_stream.api.sky import Sky
from geoatf_stream.map import basemap, view

_STATIC = Path(__file__).with_name("static")
_TILE_URL = re.compile(r"(https?://)(\{s\})?([\w.:\[\]-]+)/(?=.*\{z\})(?=.*\{x\})(?=.*\{-?y\})\S*")


def _policy(tiles: str | None) -> str:
    """The page may load nothing from elsewhere but the tiles that the user asked for."""
    origin = ""
    if tiles:
        if not (match := _TILE_URL.fullmatch(tiles)):
            raise GeoATFError("--tiles takes a URL such as https://tiles.example.org/{z}/{x}/{y}.png")
        origin = match[1] + ("*" if match[2] else "") + match[3]
    return f"default-src 'self'; img-src 'self' data: {origin}; base-uri 'none'"


def _json(value: Any) -> web.Response:
    return web.json_response(body=msgspec.json.encode(value))


def build_app(
    sky: Sky,
    *,
    local: bool = True,
    token: str | None = None,
    tiles: str | None = None,
    attribution: str = "",
    label: str = "",
) -> web.Application:
    policy, drawing = _policy(tiles), asyncio.Lock()

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update({"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"})
        response.headers.setdefault("Cache-Control", "no-cache")

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def settings(_: web.Request) -> web.Response:
        return _json({"tiles": tiles, "attribution": attribution, "label": label, "maxZoom": basemap.MAX_ZOOM})

    async def look(request: web.Request) -> web.Response:
        try:
            wanted = msgspec.json.decode(await request.read(), type=view.Request)
        except (ValueError, RecursionError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        return _json(view.answer(sky, wanted, time.time()))

    async def tile(request: web.Request) -> web.Response:
        zoom, x, y = (int(request.match_info[name]) for name in "zxy")
        if zoom > basemap.MAX_ZOOM or max(x, y) >= 2**zoom:
            raise web.HTTPNotFound
        async with drawing:  # side by side, a new page's tiles would each load the coasts
            svg = await asyncio.to_thread(basemap.tile, zoom, x, y)
        return web.Response(text=svg, content_type="image/svg+xml", headers={"Cache-Control": "max-age=3600"})

    app = web.Application(middlewares=[guard(local, token)], client_max_size=4096)
    app.on_response_prepare.append(add_headers)
    app.add_routes(api_routes(sky, has_token=bool(token)))
    app.add_routes(
        [
            web.get("/", page),
            web.get("/api/settings", settings),
            web.post("/api/view", look),
            web.get(r"/tiles/{z:\d{1,2}}/{x:\d{1,6}}/{y:\d{1,6}}.svg", tile),
            web.static("/static", _STATIC),
            web.static("/leaflet", str(distribution("XStatic-Leaflet").locate_file("xstatic/pkg/leaflet/data"))),
        ]
    )
    return app
