import asyncio
from xml.etree import ElementTree

import aiohttp
import msgspec
import pytest

from geoatf.conflicts.monitor import Monitor
from geoatf.errors import GeoATFError
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.sending import send_keyed
from geoatf_stream.listening import listening
from geoatf_stream.map.app import build_app
from geoatf_stream.map.server import serve_map
from geoatf_stream.map.sky import Sky
from tests.support.flights import EAST, WEST, in_order


async def publish(kafka, role, messages):
    async with clients.producer(kafka) as producer:
        records = [(b"key", each if isinstance(each, bytes) else msgspec.json.encode(each)) for each in messages]
        await asyncio.gather(*await send_keyed(producer, kafka.topic(role), records))


async def shown(http, url, aircraft, alerts):
    while True:
        async with http.post(url + "api/view", json={"box": [-180, -90, 180, 90]}) as response:
            reply = await response.json()
        if (reply["total"], reply["alertTotal"]) == (aircraft, alerts):
            return reply
        await asyncio.sleep(0.05)


@pytest.mark.parametrize("broker_name", ["embedded", pytest.param("kafka", marks=pytest.mark.kafka)])
def test_the_map_follows_both_topics_whatever_else_is_on_them_and_while_a_browser_hangs(request, broker_name):
    kafka, monitor = request.getfixturevalue(broker_name), Monitor()
    forecasts = in_order(EAST.forecasts(last_s=100), WEST.forecasts(last_s=100))

    async def scenario():
        async with asyncio.timeout(120), serve_map(kafka, port=0) as url, aiohttp.ClientSession() as http:
            assert url.startswith("http://127.0.0.1:")
            _, hung = await asyncio.open_connection("127.0.0.1", int(url.strip("/").rpartition(":")[2]))
            hung.write(b"GET /leaflet/leaflet-src.js.map HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)  # and never reads
            await publish(kafka, "forecasts", [b"{", *forecasts])
            await publish(kafka, "alerts", [b"[]", *monitor.update(forecasts)])
            assert (await shown(http, url, aircraft=2, alerts=1))["alerts"][0]["aircraft"] == ["00f001", "00f002"]
            await publish(kafka, "alerts", monitor.close())
            await shown(http, url, aircraft=2, alerts=0)
            hung.close()

    asyncio.run(scenario())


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
