import asyncio
import time
from contextlib import asynccontextmanager
from email.utils import formatdate

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from structlog.testing import capture_logs

from geoatf import GeoATFError
from geoatf_stream.feed import Live
from tests.support.recordings import as_aircraft_json, as_opensky_replies, states

TABLE = states(4)


@asynccontextmanager
async def site(*replies, token=200):
    """Answers GETs with these in turn, then with the last. A number is a status. Gives its URL and the requests."""
    script, requests = list(replies), []

    async def answer(request):
        requests.append((time.monotonic(), request, dict(await request.post())))
        if request.method == "POST":
            return web.json_response({"access_token": f"token{len(requests)}", "expires_in": 1800}, status=token)
        reply = script.pop(0) if len(script) > 1 else script[0]
        if isinstance(reply, web.Response):
            return reply
        if isinstance(reply, int):
            return web.Response(status=reply, headers={"X-Rate-Limit-Retry-After-Seconds": "1"} if reply == 429 else {})
        return web.Response(body=reply) if isinstance(reply, bytes) else web.json_response(reply)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with Server(app, host="127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.port}", requests


def test_polling_gives_each_fix_once_through_errors_and_logs_no_secret(hear):
    one, two, *rest = as_aircraft_json(TABLE)
    stale = {"now": two["now"] + 0.5, "aircraft": [plane | {"seen_pos": 0.7} for plane in two["aircraft"]]}

    async def run():
        async with site(one, one, 503, b'{"now": 1, "airc', two, stale, 404, *rest) as (url, _):
            url = url.replace("//", "//me:hush@") + "/aircraft.json?key=hush"
            return await hear([url], lambda heard: len(heard) >= len(TABLE), Live(poll_interval=0.01))

    with capture_logs() as logs:
        heard, dropped = asyncio.run(run())
    assert (heard["time_ms"] / 1000).tolist() == TABLE.lastposupdate.tolist() and dropped == {"repeated_position": 3}
    assert "HTTP 503" in str(logs) and "hush" not in str(logs)


@pytest.mark.parametrize(
    ("reply", "message"),
    [(404, "HTTP 404"), (b"<html>", "not aircraft.json"), (b" " * (17 << 20), "limit of 16 MiB")],
    ids=["missing", "a page", "huge"],
)
def test_a_url_that_never_worked_is_an_error(hear, reply, message):
    async def run():
        async with site(reply) as (url, _):
            await hear([url], len)

    with pytest.raises(GeoATFError, match=message):
        asyncio.run(run())


@pytest.mark.parametrize(
    ("status", "wait"), [(429, lambda: "1"), (503, lambda: formatdate(time.time() + 4.5, usegmt=True))]
)
def test_a_server_that_asks_for_a_pause_gets_it(hear, status, wait):
    async def run():
        pause = web.Response(status=status, headers={"Retry-After": wait()})
        async with site(pause, *as_aircraft_json(TABLE)) as (url, requests):
            await hear([url], len, Live(poll_interval=0.05))
            return requests[1][0] - requests[0][0]

    assert asyncio.run(run()) >= 1


def test_https_goes_through_the_proxy_of_the_environment(hear, monkeypatch):
    async def run():
        asked = asyncio.Queue()

        async def proxy(reader, writer):
            await asked.put(await reader.readline())
            writer.close()

        async with await asyncio.start_server(proxy, "127.0.0.1", 0) as server, site(404) as (url, _):
            monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
            monkeypatch.setenv("no_proxy", "")
            hearing = asyncio.create_task(hear([url.replace("http", "https")], len))
            line = await asyncio.wait_for(asked.get(), 10)
            hearing.cancel()
            return line, url

    line, url = asyncio.run(run())
    assert line.decode().split()[:2] == ["CONNECT", url.removeprefix("http://")]


@pytest.fixture
def opensky(hear, monkeypatch):
    """Polls a stand-in for OpenSky until `calls` replies have come. Gives the requests and the logs."""
    monkeypatch.setenv("GEOATF_OPENSKY_CLIENT_ID", "me")
    monkeypatch.setenv("GEOATF_OPENSKY_CLIENT_SECRET", "hush")

    def poll(replies, calls, token=200, **options):
        async def run():
            async with site(*replies, token=token) as (url, requests):
                live = Live(opensky_api_url=url, opensky_token_url=f"{url}/token", **options)
                await hear(["opensky://"], lambda heard: len(heard) >= 3 * calls, live, bbox="0,45,6,50")
            return requests

        with capture_logs() as logs:
            return asyncio.run(run()), logs

    return poll


def test_opensky_signs_in_renews_its_token_and_waits_out_a_429(opensky):
    one, two, *_ = as_opensky_replies(TABLE)
    requests, logs = opensky([one, 401, 429, two], calls=2, poll_interval=0.05)
    times, asked, forms = zip(*requests[:6], strict=True)
    assert forms[0] == {"grant_type": "client_credentials", "client_id": "me", "client_secret": "hush"}
    tokens = [request.headers.get("Authorization") for request in asked]
    assert tokens == [None, "Bearer token1", "Bearer token1", None, "Bearer token4", "Bearer token4"]
    assert (
        asked[1].path_qs == "/states/all?lomin=0.0&lamin=45.0&lomax=6.0&lamax=50.0&extended=1"
        and times[5] - times[4] >= 1
    )
    assert "terms-of-use" in str(logs) and "hush" not in str(logs)


def test_opensky_spends_no_more_than_its_credits(opensky):
    requests, logs = opensky(as_opensky_replies(TABLE), calls=2, poll_interval=0.01, opensky_credits=5)
    assert [request.method for _, request, _ in requests] == ["POST", "GET", "GET"]  # 30 square degrees cost 2
    assert "credits are spent" in str(logs)


def test_opensky_refusing_the_credentials_is_an_error(opensky):
    with pytest.raises(GeoATFError, match="refuses GEOATF_OPENSKY_CLIENT_ID"):
        opensky([200], calls=1, token=401)


@pytest.mark.parametrize("token", [200, 403])
def test_a_403_from_opensky_ends_the_feed(opensky, token):
    with pytest.raises(GeoATFError, match="opensky://: it answers HTTP 403"):
        opensky([403], calls=1, token=token)
