import asyncio
import os
import shutil
import threading
import time
from contextlib import AsyncExitStack
from dataclasses import replace

import numpy as np
import pytest
from aiohttp import web
from playwright.sync_api import expect, sync_playwright

from geoatf.conflicts.monitor import Monitor
from geoatf_stream.listening import listening
from geoatf_stream.map.app import build_app
from geoatf_stream.map.sky import Sky
from tests.support.command import wait_for
from tests.support.flights import BYSTANDER, EAST, WEST, in_order

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)
BOUNDED = replace(BYSTANDER, east_nm=20, north_nm=30, bounds=(1852, 3704, 152.4))


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH, nor named by CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1100, "height": 700}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


class Servers:
    """Serves from a thread, since Playwright has this one."""

    def __init__(self):
        self.loop, self.running = asyncio.new_event_loop(), AsyncExitStack()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def start(self, app, port=0):
        starting = self.running.enter_async_context(listening(app, "127.0.0.1", port))
        return asyncio.run_coroutine_threadsafe(starting, self.loop).result()

    def stop(self):
        asyncio.run_coroutine_threadsafe(self.running.aclose(), self.loop).result()


@pytest.fixture
def servers():
    servers = Servers()
    yield servers
    servers.stop()
    servers.loop.call_soon_threadsafe(servers.loop.stop)


def sky_of(*flights, first_s=100):
    """A sky whose clock runs on however long a test takes."""
    sky, forecasts = Sky(), in_order(*(flight.forecasts(first_s, 200) for flight in flights))
    for forecast in forecasts:
        sky.add(forecast, time.time())
    for alert in Monitor().update(forecasts) if len(flights) < 10 else ():
        sky.add_alert(alert, time.time())
    began_at, began_s = time.time(), forecasts[-1].time
    sky.clock.now_s, sky.clock.is_paused = lambda at: began_s + at - began_at, lambda at: False
    return sky


def inside(page, expression):
    return page.evaluate(f"import('./static/main.js').then(({{ map, traffic, scope }}) => {expression})")


def pixel(page, icao24):
    return wait_for(lambda: inside(page, f"(a => a?.px && [a.px, a.py])(traffic.aircraft.get('{icao24}'))"), icao24)


def colour_at(page, icao24):
    place = f"(a => [a.px, a.py])(traffic.aircraft.get('{icao24}'))"
    return inside(page, f"[...document.getElementById('scope').getContext('2d').getImageData(...{place}, 1, 1).data]")


def test_traffic_is_drawn_by_altitude_and_moves_with_nothing_loaded_from_elsewhere(page, servers):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    url = servers.start(build_app(sky_of(EAST, replace(BOUNDED, ft=2000)), label="Simulated traffic"))
    page.goto(url)
    expect(page.locator("#total")).to_have_text("2")
    expect(page.locator("#label")).to_have_text("Simulated traffic")
    expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
    wait_for(lambda: colour_at(page, "00f001")[2] > 240 and colour_at(page, "00f003")[2] < 160, "violet and yellow")
    frames = "async () => { const xs = []; while (new Set(xs).size < 5) { await new Promise(requestAnimationFrame); "
    xs = inside(page, f"({frames} xs.push(traffic.aircraft.get('00f001').px); }} return xs; }})()")
    assert (np.diff(xs) >= 0).all()  # eastwards, with no new forecast
    assert all(each.startswith((url, "data:")) for each in requested)


def test_clicking_an_aircraft_shows_its_bounds_profile_and_dead_reckoning_in_feet_and_knots(page, servers):
    page.goto(servers.start(build_app(sky_of(EAST, BOUNDED))) + "#8/45.2/-30")
    page.mouse.click(*pixel(page, "00f003"))
    expect(page.locator("#callsign")).to_have_text("OTHER3")
    expect(page.locator("#detail dd")).to_have_text(["25,000 ft", "450 kt", "0 ft/min", "000°"])
    expect(page.locator("#bounds tr:last-child td")).to_have_text(["4 min", "±1.0 NM", "±2.0 NM", "±500 ft"])
    expect(page.locator("#profile :is(.forecast, .bound, .reckoned, .trail)[points*=',']")).to_have_count(4)
    page.keyboard.press("Escape")
    expect(page.locator("#detail")).to_be_hidden()


def test_an_alert_is_listed_and_clicking_it_brings_its_pair_into_view(page, servers):
    page.goto(servers.start(build_app(sky_of(EAST, WEST, BOUNDED))) + "#8/0/0")
    expect(page.locator(".alert b")).to_have_text("EAST1 · WEST2")
    page.click(".alert")
    expect(page.locator(".alert")).to_have_attribute("aria-pressed", "true")
    for icao24 in ("00f001", "00f002"):
        wait_for(lambda icao24=icao24: colour_at(page, icao24) == [255, 92, 119, 255], "the colour of an alert")


def test_search_finds_aircraft_out_of_view_and_a_callsign_stays_text(page, servers):
    markup = "<img src=x id=injected>"
    page.goto(servers.start(build_app(sky_of(replace(EAST, callsign=markup), WEST))) + "#8/0/0")
    page.fill("#search", "west")
    page.keyboard.press("Enter")
    expect(page.locator("#callsign")).to_have_text("WEST2")
    page.fill("#search", "F001")
    expect(page.locator("#results b")).to_have_text(markup)
    assert page.locator("#injected").count() == 0
    page.click("#results button")
    expect(page.locator("#callsign")).to_have_text(markup)
    expect(page.locator(".alert b")).to_contain_text(markup)
    assert page.locator("#injected").count() == 0


def test_the_page_reconnects_to_a_new_server(page, servers):
    url = servers.start(build_app(sky_of(EAST, WEST)))
    page.goto(url)
    expect(page.locator("#status")).to_have_text("Live")
    servers.stop()
    expect(page.locator("#status")).to_have_text("Reconnecting")
    servers.start(build_app(sky_of(BOUNDED)), port=int(url.strip("/").rpartition(":")[2]))
    expect(page.locator("#total")).to_have_text("1")
    expect(page.locator(".alert")).to_have_count(0)


def test_tiles_come_from_the_url_given(page, servers):
    async def tile(_):
        return web.Response(text='<svg xmlns="http://www.w3.org/2000/svg"/>', content_type="image/svg+xml")

    mock = web.Application()
    mock.add_routes([web.get("/{z}/{x}/{y}", tile)])
    tiles = servers.start(mock)
    page.goto(servers.start(build_app(Sky(), tiles=tiles + "{z}/{x}/{y}", attribution="© Mock")))
    expect(page.locator(f".leaflet-tile-loaded[src='{tiles}2/2/1']")).to_be_attached()
    expect(page.locator("#credit")).to_have_text("© Mock")


def test_of_5000_aircraft_the_page_holds_those_in_view(page, servers):
    origins = np.random.default_rng(0).uniform([-40, -100], [60, 100], (5000, 2)).tolist()
    flights = (replace(EAST, icao24=f"{k:06x}", origin=origin) for k, origin in enumerate(origins))
    page.goto(servers.start(build_app(sky_of(*flights, first_s=190))) + "#2/20/0")
    wait_for(lambda: inside(page, "traffic.aircraft.size") == 5000, "all of them")
    inside(page, "void map.setView([20, 0], 7)")
    wait_for(lambda: 0 < inside(page, "traffic.aircraft.size") < 150, "only those in view")
    expect(page.locator("#total")).to_have_text("5,000")
