"""The map's HTTP interface."""

import asyncio
import re
import time
import uuid
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from geoatf.errors import GeoATFError
from geoatf_stream.map import basemap, view
from geoatf_stream.map.sky import Sky

LOOPBACK = ("127.0.0.1", "localhost", "::1")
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
    sky: Sky, *, local: bool = True, tiles: str | None = None, attribution: str = "", label: str = ""
) -> web.Application:
    run, policy = uuid.uuid4().hex, _policy(tiles)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Otherwise any site could read a local map, by pointing a name of its own at 127.0.0.1.
        if local and re.sub(r":\d+$", "", request.host).strip("[]") not in LOOPBACK:
            raise web.HTTPForbidden(text="This map answers to localhost only. Use --host to serve it to others.")
        response = await handler(request)
        response.headers.update({"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"})
        response.headers.setdefault("Cache-Control", "no-cache")
        return response

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def settings(_: web.Request) -> web.Response:
        return _json({"tiles": tiles, "attribution": attribution, "label": label, "maxZoom": basemap.MAX_ZOOM})

    async def look(request: web.Request) -> web.Response:
        try:
            wanted = msgspec.json.decode(await request.read(), type=view.Request)
        except (ValueError, RecursionError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        return _json(view.answer(sky, wanted, run, time.time()))

    async def search(request: web.Request) -> web.Response:
        return _json(sky.search(request.query.get("q", "")))

    async def tile(request: web.Request) -> web.Response:
        zoom, x, y = (int(request.match_info[name]) for name in "zxy")
        if zoom > basemap.MAX_ZOOM or max(x, y) >= 2**zoom:
            raise web.HTTPNotFound
        svg = await asyncio.to_thread(basemap.tile, zoom, x, y)
        return web.Response(text=svg, content_type="image/svg+xml", headers={"Cache-Control": "max-age=3600"})

    app = web.Application(middlewares=[guard], client_max_size=4096)
    app.add_routes(
        [
            web.get("/", page),
            web.get("/api/settings", settings),
            web.post("/api/view", look),
            web.get("/api/search", search),
            web.get(r"/tiles/{z:\d{1,2}}/{x:\d{1,6}}/{y:\d{1,6}}.svg", tile),
            web.static("/static", _STATIC),
            web.static("/leaflet", str(distribution("XStatic-Leaflet").locate_file("xstatic/pkg/leaflet/data"))),
        ]
    )
    return app
