import asyncio
from xml.etree import ElementTree

import aiohttp
import pytest

from geoatf.errors import GeoATFError
from geoatf_stream.api.sky import Sky
from geoatf_stream.listening import listening
from geoatf_stream.map.app import build_app


def fetch(path, method="GET", **options):
    async def scenario():
        async with (
            listening(build_app(Sky()), "127.0.0.1", 0) as url,
            aiohttp.request(method, url + path, **options) as r,
        ):
            return r.status, await r.text()

    return asyncio.run(scenario())


def test_tiles_show_coasts_and_airports_where_there_are_some():
    copenhagen, pacific = (ElementTree.fromstring(fetch(f"tiles/7/{xy}.svg")[1]) for xy in ("68/40", "16/80"))
    assert "CPH" in copenhagen.itertext() and max(len(shape.get("d", "")) for shape in copenhagen) > 1000
    assert max(len(shape.get("d", "")) for shape in pacific) < 100
    assert fetch("tiles/2/4/0.svg")[0] == 404


def test_a_bad_request_and_a_foreign_host_name_are_refused():
    assert fetch("api/view", "POST", json={"box": "all"})[0] == 400
    assert fetch("api/settings", headers={"Host": "example.org"})[0] == 403


def test_a_bad_tile_url_and_a_taken_port_name_their_remedy():
    async def twice():
        async with listening(build_app(Sky()), "127.0.0.1", 0) as url:
            await listening(build_app(Sky()), "127.0.0.1", int(url.strip("/").rpartition(":")[2])).__aenter__()

    with pytest.raises(GeoATFError, match="--port"):
        asyncio.run(twice())
    with pytest.raises(GeoATFError, match="--tiles"):
        build_app(Sky(), tiles="http://127.0.0.1/map.png")
