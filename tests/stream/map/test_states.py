"""The page never looks better than the truth."""

import asyncio
import re
import threading
import time
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from geoatf_stream.api.source import Source
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from geoatf_stream.map.server import serve_map
from tests.support.command import wait_for
from tests.support.flights import BYSTANDER, EAST, T0, WEST
from tests.support.pages import colour_at, inside, wait_for_label
from tests.support.skies import TOPICS, Stage, alert, changed, heartbeat, publish

pytestmark = pytest.mark.browser
ALL_CLEAR = "None in the next four minutes."
SOON = {"timeout": 5000}  # every state is named within 5 s
IN_2021 = 1_633_615_800


def assert_named_soon(page, state):
    """Looks at every frame, since the pauses of `expect` would add half a second to the page's own time."""
    page.wait_for_function("state => document.getElementById('status').textContent === state", arg=state, **SOON)


def assert_dimmed(page):
    wait_for_label(page, " s old")
    assert 0 < colour_at(page, "00f001")[3] < 200
    expect(page.locator("#checking")).not_to_have_text(ALL_CLEAR)


def test_on_apache_kafka_each_state_is_named_within_five_seconds(page, thread, start_broker):
    broker, source = thread.run(asyncio.to_thread(start_broker)), Source()
    kafka = Kafka(broker.address, partitions=2)
    thread.run(ensure_topics(kafka, *TOPICS))
    page.goto(thread.enter(serve_map(kafka, port=0, source=source)) + "#8/45/-30")
    status, checking = page.locator("#status"), page.locator("#checking")
    expect(status).to_have_text("No data yet")

    async def keep_publishing(role, make):
        for k in range(1000):
            await publish(kafka, role, make(k))
            await asyncio.sleep(0.75)

    def start(role, make):
        return asyncio.run_coroutine_threadsafe(keep_publishing(role, make), thread.loop)

    def forecasts(k):
        return [replace(flight, kt=10).forecast(15 * k) for flight in (EAST, replace(WEST, north_nm=9), BYSTANDER)]

    playing = start("forecasts", forecasts)
    expect(status).to_have_text(re.compile(r"Not live \d+\xd7"))
    expect(checking).to_contain_text("Nobody is checking")
    beating = start("heartbeat", lambda _: [heartbeat(valid_s=2)])
    expect(checking).to_have_text(ALL_CLEAR, **SOON)
    assert colour_at(page, "00f001")[3] == 255
    beating.cancel()
    expect(checking).to_contain_text("Nobody is checking", **SOON)

    playing.cancel()
    assert_named_soon(page, "No data")
    assert_dimmed(page)
    source.ended = True
    assert_named_soon(page, "Ended")
    broker.kill()
    assert_named_soon(page, "No broker")
    expect(page.locator("#note")).to_contain_text("The last forecast came")
    assert_dimmed(page)


def test_a_server_that_has_not_answered_or_hangs_is_named_and_its_countdowns_stop(page, thread):
    stage = Stage(thread, EAST, WEST, epoch=(epoch := time.time() - 200))
    page.route("**/api/view", lambda route: route.abort())
    page.goto(stage.url + "#8/45/-30")
    assert_named_soon(page, "No server")
    expect(page.locator("#checking")).to_have_text("Unknown: the server has not answered.")
    page.unroute("**/api/view")
    expect(page.locator("#status")).to_have_text("Live")
    expect(page.locator("#checking")).to_have_text(ALL_CLEAR)
    stage.beat = heartbeat(only=["~000001"])
    expect(page.locator("#checking")).to_have_text("Only pairs with ~000001 are checked.")
    stage.add(alert(epoch=epoch))
    expect(page.locator(".alert time")).to_have_text(re.compile(r"\d:\d\d"))

    thread.loop.call_soon_threadsafe((hung := threading.Event()).wait)
    try:
        assert_named_soon(page, "No server")
        expect(page.locator(".alert time")).to_have_text("stale")
        assert_dimmed(page)
    finally:
        hung.set()
    expect(page.locator("#status")).to_have_text("Live")


def test_a_recording_has_its_date_its_clock_stops_at_its_end_and_a_restart_renames_the_traffic(page, thread):
    stage = Stage(thread, EAST, source=Source("recorded", speed=1), epoch=IN_2021)
    page.goto(stage.url)
    expect(page.locator("#status")).to_have_text("Replay")
    expect(page.locator("#label")).to_have_text("Recorded traffic")
    expect(page.locator("#date")).to_have_text("7 Oct 2021, UTC")
    stage.flights.clear()
    last = time.strftime("%H:%M:%S", time.gmtime(stage.sky.aircraft["00f001"].anchor.time))
    expect(page.locator("#clock")).to_have_text(last)
    page.evaluate("new MutationObserver(() => (window.moved = true)).observe(clock, { childList: true })")
    stage.sky.source.ended = True
    assert_named_soon(page, "Ended")
    assert_dimmed(page)
    assert not page.evaluate("window.moved")

    thread.leave_all()
    Stage(thread, replace(WEST, origin=(55, 12)), source=Source("simulated", speed=1), port=stage.port)
    expect(page.locator("#label")).to_have_text("Simulated traffic")
    expect(page.locator("#status")).to_have_text("Simulation")
    wait_for_label(page, "WEST2")  # the untouched view has gone to the new traffic
    assert inside(page, "[...traffic.aircraft.keys()]") == ["00f002"]


def test_beside_live_traffic_a_silent_aircraft_shows_its_age_and_one_from_another_year_its_date(page, thread):
    others = [replace(WEST, icao24=f"b0000{k}", north_nm=10 + 6 * k) for k in range(3)]
    stage = Stage(thread, *others, epoch=(epoch := time.time() - 200))
    thread.call(stage.sky.add, changed(EAST.forecast(160), time=epoch + 160), epoch + 160)
    stage.add(changed(replace(BYSTANDER, east_nm=0).forecast(200), time=IN_2021))
    page.goto(stage.url + "#8/45/-30")
    expect(page.locator("#status")).to_have_text("Live")
    assert re.fullmatch(r"FL350 · [4-9]\d s old", wait_for_label(page, "old"))
    assert wait_for_label(page, "2021") == "FL250 · 7 Oct 2021"
    wait_for(lambda: colour_at(page, "00f001")[3] < 200 < colour_at(page, "b00000")[3], "only the silent one dimmed")


def test_a_feed_that_runs_late_gives_no_all_clear(page, thread):
    page.goto(Stage(thread, EAST, epoch=time.time() - 200 - 330).url)
    expect(page.locator("#status")).to_have_text("5 min late")
    expect(page.locator("#checking")).to_have_text("Late: what is checked and counted down is 5 min old.")


def test_with_half_the_aircraft_silent_there_is_no_all_clear_and_the_rest_fly_on(page, thread):
    flights = [replace(EAST, icao24=f"b{k:05x}", north_nm=6 * k - 60, phase_s=k / 2) for k in range(20)]
    stage = Stage(thread, *flights[::2], epoch=(epoch := time.time() - 200))
    for flight in flights[1::2]:
        for forecast in flight.forecasts(100, 160):
            at = epoch + forecast.time - T0
            thread.call(stage.sky.add, changed(forecast, time=at), at)
    page.goto(stage.url)
    expect(page.locator("#status")).to_have_text("Partial data")
    expect(page.locator("#checking")).to_have_text("10 of 20 aircraft are not being checked.")
    wait_for(lambda: colour_at(page, "b00009")[3] < 200 < colour_at(page, "b0000a")[3], "only the silent ones dimmed")
