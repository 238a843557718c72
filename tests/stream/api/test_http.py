import asyncio
import json
import socket
import time
from contextlib import asynccontextmanager
from dataclasses import replace

import aiohttp
import jsonschema
import msgspec
import openapi_spec_validator
import pytest

from geoatf.errors import GeoATFError
from geoatf_stream.api import events, follow, sending, streams
from geoatf_stream.api.access import token_from_environment
from geoatf_stream.api.sky import Sky
from geoatf_stream.listening import listening
from geoatf_stream.map.app import build_app
from geoatf_stream.map.server import serve_map
from tests.support.flights import BYSTANDER, EAST, WEST
from tests.support.skies import RANGE, alert, changed, heartbeat, publish, with_turns, zone_event

NEAR_THE_PAIR = "bbox=-31,44,-29,46"


def busy_sky():
    sky, now = Sky(), time.time()
    sky.add(with_turns(replace(EAST, bounds=(1, 2, 3), callsign='A"\nB'), 200, (30, 0.25)), now)
    sky.add(WEST.forecast(200), now)
    sky.add(BYSTANDER.forecast(200), now - 30)
    sky.add_alert(alert(), now)
    sky.add_zone_event(zone_event(), now)
    sky.add_heartbeat(heartbeat(zones=[RANGE]), now)
    return sky


@asynccontextmanager
async def client(sky, **options):
    async def keep_flushing():
        while True:
            await asyncio.sleep(0.01)
            sky.events.flush()

    async with asyncio.timeout(60), listening(build_app(sky, **options), "127.0.0.1", 0) as url:
        flushing = asyncio.create_task(keep_flushing())
        async with aiohttp.ClientSession(url) as http:
            yield http
        flushing.cancel()


def answers(*paths, sky=None, headers=None, **options):
    """(status, content type, JSON) of each."""

    async def scenario():
        async with client(sky or busy_sky(), **options) as http:
            responses = [await http.get(path, headers=headers) for path in paths]
            return [(each.status, each.content_type, await each.json(content_type=None)) for each in responses]

    return asyncio.run(scenario())


async def read_until(response, wanted):
    """(type, id, data) of the events up to one for which `wanted(type, data)` holds."""
    seen = []
    while not (seen and wanted(seen[-1][0], seen[-1][2])):
        text = (await response.content.readuntil(b"\n\n")).decode()
        assert text, "the stream ended"
        fields = dict(line.split(": ", 1) for line in text.split("\n") if line)
        if "event" in fields:
            seen.append((fields["event"], fields.get("id"), json.loads(fields["data"])))
    return seen


def is_status(kind, _):
    return kind == "status"


def names(seen):
    return [
        (kind, data.get("icao24") or data.get("state") or data["reason"]) for kind, _, data in seen if kind != "status"
    ]


def validate(document, schema, instance):
    jsonschema.Draft202012Validator({"components": document["components"], **schema}).validate(instance)


def test_the_openapi_document_is_valid_and_describes_every_path_and_answer_of_the_server():
    ((_, _, document),) = answers("/openapi.json", token="t")
    openapi_spec_validator.validate(document)
    served = {each.canonical for each in build_app(Sky()).router.resources() if each.canonical.startswith("/v1")}
    assert served == set(document["paths"])
    examples = {"format": "geojson", "bbox": "-31,44,-29,46", "icao24": "00F001,~1"}
    for template in served - {"/v1/events"}:
        operation, path = document["paths"][template]["get"], template.replace("{icao24}", "00f001")
        queries = [
            f"?{each['name']}={examples[each['name']]}" for each in operation["parameters"] if each["in"] == "query"
        ]
        paths = [path, *(path + query for query in queries), path + "?typo=1", template.replace("{icao24}", "abcdef")]
        found = answers(*paths, token="t", headers={"Authorization": "Bearer t"})
        found += answers(path, token="t") + answers(path, headers={"Host": "example.org"})
        assert {str(status) for status, _, _ in found} == set(operation["responses"])
        assert {kind for status, kind, _ in found if status == 200} == set(operation["responses"]["200"]["content"])
        for status, kind, body in found:
            validate(document, operation["responses"][str(status)]["content"][kind]["schema"], body)
            assert [] not in [value for key, value in body.items() if key != "only"]  # so that items are checked

    async def first_events():
        async with client(busy_sky()) as http:
            return await read_until(await http.get("/v1/events"), is_status)

    schemas = document["paths"]["/v1/events"]["get"]["responses"]["200"]["content"]["text/event-stream"]["x-events"]
    seen = asyncio.run(first_events())
    assert {kind for kind, _, _ in seen} == set(schemas)
    for kind, _, data in seen:
        validate(document, schemas[kind], data)


def test_lists_are_the_messages_with_their_age_as_json_or_geojson():
    paths = f"/v1/forecasts?{NEAR_THE_PAIR}", "/v1/forecasts/F003", f"/v1/forecasts?{NEAR_THE_PAIR}&format=geojson"
    more = "/v1/alerts?format=geojson", "/v1/alerts?icao24=00f003", "/v1/forecasts?bbox=170,-90,-29,90"
    near, one, paths, points, none, wrapped = (body for _, _, body in answers(*paths, *more))
    assert [(each["callsign"], each["stale"]) for each in near["forecasts"]] == [('A"\nB', False), ("WEST2", False)]
    assert one == msgspec.to_builtins(BYSTANDER.forecast(200)) | {"age_s": pytest.approx(32, abs=2), "stale": True}
    assert [each["properties"]["probability"] for each in paths["features"]] == [0.75, 0.25, 1]
    assert points["features"][0]["geometry"]["coordinates"] == pytest.approx([-30, 45, 10668])
    assert none["alerts"] == [] and none["status"]["checking"] == "unknown" and len(wrapped["forecasts"]) == 2


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("forecasts?bbox=1,2,3", "WEST,SOUTH,EAST,NORTH"),
        ("forecasts?bbox=nan,0,1,1", "within 180"),
        ("forecasts?bbx=1,2,3,4", "not 'bbx'"),
        ("alerts?format=xml", "json or geojson"),
        ("alerts?icao24=1&icao24=2", "twice"),
        ("forecasts/SAS123", "hex digits"),
        ("events?types=weather", "forecast, alert, zone"),
        pytest.param("events?icao24=" + ",".join(map(str, range(101))), "at most 100", id="101 addresses"),
    ],
)
def test_a_bad_request_is_told_why(query, cause):
    ((status, _, body),) = answers(f"/v1/{query}")
    assert status == 400 and cause in body["error"]


def test_a_token_guards_every_path_with_traffic_including_the_pages_own(monkeypatch):
    async def scenario():
        open_paths = set()
        async with client(busy_sky(), token="sesame") as http:
            for route in build_app(Sky()).router.routes():
                path = route.resource.canonical.format(icao24="00f001", z=0, x=0, y=0)
                for header in ("", "Bearer ", "Bearer sesam", "Basic sesame", "Bearer sésame"):
                    async with http.request(route.method, path, headers={"Authorization": header}) as response:
                        open_paths |= {path} if response.status != 401 else set()
        return open_paths

    assert asyncio.run(scenario()) == {"/", "/openapi.json", "/static", "/leaflet", "/tiles/0/0/0.svg"}
    monkeypatch.setenv("GEOATF_API_TOKEN", "two words")
    with pytest.raises(GeoATFError, match="GEOATF_API_TOKEN"):
        token_from_environment()


def test_a_stream_gives_what_stands_then_each_change_and_resumes_with_none_lost_or_repeated():
    async def scenario():
        async with client(sky := busy_sky()) as http:
            async with http.get(f"/v1/events?{NEAR_THE_PAIR}&types=forecast,alert") as stream:
                first = await read_until(stream, is_status)
                for flight in (EAST, BYSTANDER, WEST):
                    sky.add(flight.forecast(215), time.time())
                first += await read_until(stream, lambda kind, _: kind == "forecast")
            sky.add_alert(alert(state="end", lat=50.0), time.time())  # it has left the box, but its end is news
            resuming = {"Last-Event-ID": first[-1][1]}
            stream = await http.get(f"/v1/events?{NEAR_THE_PAIR}", headers=resuming)
            second = await read_until(stream, lambda kind, _: kind == "alert")
            listed = await (await http.get("/v1/forecasts")).json()
            for flight in (EAST, BYSTANDER):
                sky.add(flight.forecast(230), time.time())
            stream = await http.get(f"/v1/events?icao24=00f003&last_event_id={listed['last_event_id']}")
            return map(names, (first, second, await read_until(stream, lambda kind, _: kind == "forecast")))

    first, second, third = asyncio.run(scenario())
    east, west = ("forecast", "00f001"), ("forecast", "00f002")
    assert first == [("reset", "start"), east, west, ("alert", "new"), east]
    assert second == [west, ("alert", "end")] and third == [("forecast", "00f003")]


def test_a_stream_that_cannot_resume_says_so_and_starts_again_from_what_stands(monkeypatch):
    monkeypatch.setattr(events, "LOG_BYTES", 20_000)

    async def scenario():
        async with client(sky := busy_sky()) as http:
            long_ago = sky.events.id_of(0)
            for time_s in range(215, 800, 15):
                sky.add(EAST.forecast(time_s), time.time())
                sky.events.flush()
            for last_id in (long_ago, Sky().events.id_of(sky.events.end), sky.events.id_of(10**6), "junk"):
                stream = await http.get("/v1/events?types=alert", headers={"Last-Event-ID": last_id})
                assert names(await read_until(stream, is_status)) == [("reset", "missed"), ("alert", "new")]

    asyncio.run(scenario())


def test_a_client_that_does_not_read_holds_up_nobody_and_is_dropped_which_frees_its_place(monkeypatch):
    monkeypatch.setattr(streams, "MOST_STREAMS", 2)
    monkeypatch.setattr(sending, "STALLED_S", 2.0)

    async def scenario():
        async with client(sky := Sky()) as http:
            stream = await http.get("/v1/events")
            with socket.create_connection(("127.0.0.1", stream.url.port)) as hung:
                hung.sendall(b"GET /v1/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
                await asyncio.sleep(0.1)
                assert (refused := await http.get("/v1/events")).status == 503 and refused.headers["Retry-After"]
                forecast = changed(EAST.forecast(0), model="x" * 10_000)
                for k in range(1500):  # 16 MB, which is more than its socket takes
                    sky.add(changed(forecast, icao24=f"{k:06x}"), time.time())
                seen = await read_until(stream, lambda _, data: data.get("icao24") == f"{1499:06x}")
                assert len(names(seen)) == 1501
                while (await http.get("/v1/events")).status == 503:  # noqa: ASYNC110
                    await asyncio.sleep(0.1)

    asyncio.run(scenario())


@pytest.mark.parametrize("broker_name", ["embedded", pytest.param("kafka", marks=pytest.mark.kafka)])
def test_the_server_follows_its_topics_whatever_else_is_on_them_and_tells_streams_of_a_skip(
    request, broker_name, monkeypatch
):
    kafka = request.getfixturevalue(broker_name)
    monkeypatch.setenv("GEOATF_API_TOKEN", "sesame")
    monkeypatch.setattr(follow, "_BACKLOG", 100)
    monkeypatch.setattr(follow, "_ROUND_RECORDS", 2)
    token = {"Authorization": "Bearer sesame"}

    async def scenario():
        async with asyncio.timeout(30), serve_map(kafka, port=0) as url, aiohttp.ClientSession(url) as http:
            assert url.startswith("http://127.0.0.1:") and (await http.get("/v1/events")).status == 401
            stream = await http.get("/v1/events", headers=token)
            await read_until(stream, lambda _, data: data.get("checking") == "nobody")
            indented = json.dumps(msgspec.to_builtins(WEST.forecast(200)), indent=1).encode()
            await publish(kafka, "forecasts", [b"{", EAST.forecast(200), indented])
            await publish(kafka, "alerts", [b"[]", alert()])
            await publish(kafka, "zones", [zone_event()])
            await publish(kafka, "heartbeat", [heartbeat(valid_s=60)])
            whole = {"checking": "checking", "aircraft": 2, "alerts": 1, "dropped": {"malformed": 2}}
            seen = await read_until(stream, lambda _, data: data.items() >= whole.items())
            while len(names(seen)) < 4:  # the status does not count zones
                seen += await read_until(stream, is_status)
            seen += await read_until(stream, is_status)
            assert sorted(kind for kind, _ in names(seen)) == ["alert", "forecast", "forecast", "zone"]
            await publish(kafka, "forecasts", [EAST.forecast(215)] * 1000)
            assert names(await read_until(stream, lambda kind, _: kind == "reset"))[-1] == ("reset", "missed")

    asyncio.run(scenario())
