"""What the page draws, and using it."""

import time
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from aiohttp import web
from playwright.sync_api import expect

from geoatf.units import FOOT_M
from geoatf_stream.listening import listening
from tests.support.command import wait_for
from tests.support.flights import BYSTANDER, EAST, T0, WEST
from tests.support.pages import ALERT_COLOUR, colour_at, inside, is_uncovered, pixel, wait_for_label
from tests.support.skies import RANGE, Stage, alert, changed, heartbeat, with_turns, zone_event

pytestmark = pytest.mark.browser
BOUNDED = replace(BYSTANDER, east_nm=20, north_nm=30, bounds=(1852, 3704, 152.4))
FAR = [replace(flight, icao24=f"a{flight.icao24[1:]}", callsign=None, origin=(0, 60)) for flight in (EAST, WEST)]


def test_traffic_is_drawn_by_altitude_and_moves_with_nothing_loaded_from_elsewhere(page, thread):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    url = Stage(thread, EAST, replace(BOUNDED, ft=2000), label="My roof").url
    page.goto(url)
    expect(page.locator("#total")).to_have_text("2")
    expect(page.locator("#label")).to_have_text("My roof")
    expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
    wait_for(lambda: colour_at(page, "00f001")[2] > 240 and 0 < colour_at(page, "00f003")[2] < 160, "violet and yellow")
    frames = "async () => { const xs = []; while (new Set(xs).size < 5) { await new Promise(requestAnimationFrame); "
    xs = inside(page, f"({frames} xs.push(traffic.aircraft.get('00f001').px); }} return xs; }})()")
    assert (np.diff(xs) >= 0).all()  # eastwards, with no new forecast
    assert all(each.startswith((url, "data:")) for each in requested)


def test_an_aircraft_shows_its_alternatives_bounds_category_and_how_earlier_forecasts_did(page, thread):
    def make(flight, time_s):
        """Its path, though not its velocity, always ends up 1 NM east of the truth and 100 ft above."""
        forecast = with_turns(flight, time_s, (90, 0.3), (-45, 0.1))
        wrong = replace(flight, wander=lambda _: (1, 100)).forecast(time_s).path
        return changed(forecast, path=wrong, squawk="4512", category="A7", selected_alt_m=3000 * FOOT_M)

    page.goto(Stage(thread, BOUNDED, make=make).url + "#8/45.2/-30")
    page.mouse.click(*pixel(page, "00f003"))
    expect(page.locator("#callsign")).to_have_text("OTHER3")
    expect(page.locator("#identity")).to_have_text("00f003 · Helicopter")
    expect(page.locator("#detail dd")).to_contain_text(["25,", "0 ft/min", "3,000 ft", "450 kt", "000°", "4512"])
    expect(page.locator("#ways td:first-child")).to_have_text(
        ["Straight on (forecast)", "Right to 090°", "Left to 315°"]
    )
    expect(page.locator("#ways td:last-child")).to_have_text(["60%", "30%", "10%"])
    assert [wait_for_label(page, share) for share in ("60", "30%", "10%")] == ["60%", "30%", "10%"]
    expect(page.locator("#earlier tbody tr:last-child td")).to_contain_text(["ago", "1.0 NM", "+100 ft", "0.0"])
    expect(page.locator("#bounds tr:last-child td")).to_have_text(["4 min", "±1.0 NM", "±2.0 NM", "±500 ft"])
    for curve in ("forecast", "bound", "reckoned", "trail", "alternative", "earlier"):
        expect(page.locator(f"#profile .{curve}[points*=',']").first).to_be_attached()
    page.keyboard.press("Escape")
    expect(page.locator("#detail")).to_be_hidden()


def test_emergencies_collisions_and_zones_are_listed_and_drawn_and_their_names_stay_text(page, thread):
    markup = "<img src=x id=injected>"

    def make(flight, time_s):
        return changed(flight.forecast(time_s), squawk="7700" if flight.icao24 == "00f003" else "1000", category=markup)

    stage = Stage(thread, replace(EAST, callsign=markup), WEST, BOUNDED, make=make)
    stage.beat = heartbeat(zones=[changed(RANGE, name=markup)])
    stage.add(alert(severity="collision"))
    stage.add(zone_event(flight=WEST, zone=markup))
    page.goto(stage.url + "#9/45.1/-30/00f001")
    expect(page.locator("#emergencies .alert > *")).to_have_text(["OTHER3", "7700", "Emergency · FL250", "squawk"])
    expect(page.locator("#alerts b")).to_have_text([f"{markup} · WEST2", f"WEST2 → {markup}"])
    expect(page.locator("#alerts em")).to_have_text(["collision", "zone"])
    expect(page.locator("#callsign")).to_have_text(markup)
    for label in ("OTHER3 · 7700", "collision risk, 0.5 NM", markup, "up to 40,000 ft above the sea"):
        wait_for_label(page, label)
    assert colour_at(page, "00f003") == ALERT_COLOUR
    page.fill("#search", "F001")
    expect(page.locator("#results b")).to_have_text(markup)
    assert page.locator("#injected").count() == 0


def test_a_pair_that_has_passed_comes_last_and_an_opened_row_keeps_its_place_and_focus(page, thread):
    stage = Stage(thread, EAST, WEST, BOUNDED, *FAR)
    stage.add(alert(pair=(EAST, BOUNDED), closest_s=190, probability=0.0))
    stage.add(alert())
    stage.add(far := alert(pair=FAR))
    page.goto(stage.url + "#8/45/-30")
    rows, order = page.locator("#alerts .alert"), ["EAST1 · WEST2", "a0f001 · a0f002", "EAST1 · OTHER3"]
    expect(rows.locator("b")).to_have_text(order)
    expect(rows.last.locator("> *")).to_have_text([order[2], "passed", "0.5 NM · 0 ft at FL350", "separation"])
    rows.nth(1).press("Enter")
    wait_for(lambda: colour_at(page, "a0f001") == colour_at(page, "a0f002") == ALERT_COLOUR, "the pair in view")
    wait_for(lambda: inside(page, "traffic.warnings[0].id") == far.id, "the server to put it first")
    assert rows.locator("b").all_inner_texts() == order
    expect(rows.nth(1)).to_be_focused()
    stage.add(changed(far, state="end"))
    expect(rows.nth(1).locator("time")).to_have_text("ended")
    expect(rows.nth(1)).to_be_focused()


def test_the_address_follows_the_view_and_the_view_the_address_and_a_button_goes_back_to_the_traffic(page, thread):
    url = Stage(thread, EAST, WEST).url
    page.goto(url)
    wait_for(lambda: page.evaluate("location.hash").startswith("#9/4"), "a link with nothing touched")
    page.goto(url + "#7/10/20")  # as when it is pasted: the page is not loaded again
    expect(page.locator("#nothing-here")).to_be_visible()
    assert inside(page, "[map.getZoom(), map.getCenter().lat, map.getCenter().lng]") == pytest.approx([7, 10, 20])
    page.click("#home")
    expect(page.locator("#in-view")).to_have_text("2")
    page.mouse.click(*pixel(page, "00f002"))
    assert page.evaluate("location.hash").endswith("/00f002")


def test_search_stays_fresh_says_when_it_fails_and_takes_no_slash(page, thread):
    stage = Stage(thread, EAST)
    page.goto(stage.url + "#8/0/0")
    expect(page.locator("#total")).to_have_text("1")
    page.keyboard.type("//west")
    expect(page.locator("#search")).to_have_value("west")
    expect(page.locator("#no-results")).to_have_text("No aircraft matches.")
    stage.add(WEST.forecast(200))
    expect(page.locator("#results b")).to_have_text(["WEST2"])
    page.keyboard.press("Enter")
    expect(page.locator("#callsign")).to_have_text("WEST2")
    assert is_uncovered(page, "00f002")
    page.keyboard.type("/east")
    expect(page.locator("#results b")).to_have_text(["EAST1"])
    thread.leave_all()
    expect(page.locator("#no-results")).to_have_text("Cannot search: the server does not answer.")
    expect(page.locator("#results b")).to_have_count(0)


@pytest.mark.parametrize(("width", "height", "view"), [(667, 375, "#8/45/-30.7"), (375, 667, "#8/45.3/-30")])
def test_on_a_phone_the_list_shows_and_no_card_covers_what_was_picked(page, thread, width, height, view):
    stage = Stage(thread, EAST, WEST)
    stage.add(alert())
    page.set_viewport_size({"width": width, "height": height})
    page.goto(stage.url + view)
    expect(page.locator(".alert")).to_be_in_viewport(ratio=1)
    x, y = pixel(page, "00f001")
    inside(
        page,
        f"void map.panBy([{x - 150}, {y - (height - 120 if width < height else height - 30)}], {{animate: false}})",
    )
    x, y = pixel(page, "00f001")
    page.mouse.click(x, y)
    expect(page.locator("#callsign")).to_have_text("EAST1")
    assert page.evaluate("([x, y]) => !!document.elementFromPoint(x, y).closest('#detail')", [x, y])
    assert is_uncovered(page, "00f001")
    page.click("#close")
    page.click(".alert")
    assert is_uncovered(page, "00f001") and is_uncovered(page, "00f002")


def test_with_a_token_the_page_shows_nothing_until_it_is_given(page, thread):
    page.goto(Stage(thread, EAST, token="sesame").url)
    expect(page.locator("#status")).to_have_text("Locked")
    for token in ("barley", "sesame"):
        assert inside(page, "traffic.aircraft.size") == 0
        page.fill("#token", token)
        page.keyboard.press("Enter")
        expect(page.locator("#wrong-token" if token == "barley" else "#search")).to_be_visible()
    expect(page.locator("#in-view")).to_have_text("1")


def test_tiles_come_from_the_url_given(page, thread):
    async def tile(_):
        return web.Response(text='<svg xmlns="http://www.w3.org/2000/svg"/>', content_type="image/svg+xml")

    mock = web.Application()
    mock.add_routes([web.get("/{z}/{x}/{y}", tile)])
    tiles = thread.enter(listening(mock, "127.0.0.1", 0))
    page.goto(Stage(thread, tiles=tiles + "{z}/{x}/{y}", attribution="© Mock").url)
    expect(page.locator(f".leaflet-tile-loaded[src='{tiles}2/2/1']")).to_be_attached()
    expect(page.locator("#credit")).to_have_text("© Mock")


def test_of_5000_aircraft_the_page_holds_those_near_its_view_and_counts_those_on_screen(page, thread):
    stage, still = Stage(thread), replace(EAST, kt=0).forecast(200)
    # Most are in a crowd just beyond the screen's edge, so that no share of those near the view gives the count.
    places = np.random.default_rng(0).uniform([-40, -100], [60, 100], (5000, 2))
    places[:39], places[39:140] = [20, 0], [20, 3.3]
    for k, (lat, lon) in enumerate(places.tolist()):
        path = changed(still.path, lat=[lat] * 16, lon=[lon] * 16)
        stage.add(changed(still, icao24=f"{k:06x}", lat=lat, lon=lon, path=path, time=T0))
    page.goto(stage.url + "#2/20/0")
    wait_for(lambda: inside(page, "traffic.aircraft.size") == 5000, "all of them")
    inside(page, "void map.setView([20, 0], 8)")
    wait_for(lambda: 140 <= inside(page, "traffic.aircraft.size") < 200, "only those near the view")
    south, north, east = inside(page, "(b => [b.getSouth(), b.getNorth(), b.getEast()])(map.getBounds())")
    on_screen = (places[:, 0] > south) & (places[:, 0] < north) & (abs(places[:, 1]) < east)
    expect(page.locator("#in-view")).to_have_text(str(on_screen.sum()))
    expect(page.locator("#total")).to_have_text("5,000")


def test_the_subtitle_is_whole_beside_a_long_state(page, thread):
    page.goto(Stage(thread, EAST, epoch=time.time() - 200 + 1830).url)
    expect(page.locator("#status")).to_have_text("30 min ahead")
    assert page.locator("#label").evaluate("label => label.scrollWidth <= label.clientWidth")


def test_labels_of_aircraft_in_conflict_never_overprint(page, thread):
    crowd = [replace(EAST, icao24=f"b0000{k}", callsign=f"CROWD{k}", north_nm=k / 4) for k in range(6)]
    stage = Stage(thread, *crowd)
    for pair in zip(crowd[::2], crowd[1::2], strict=True):
        stage.add(alert(pair=pair))
    page.add_init_script("""const pen = CanvasRenderingContext2D.prototype, { fillText } = pen;
        window.names = {};
        pen.fillText = function (text, x, y) { names[text] = [x, y]; fillText.call(this, text, x, y); };""")
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(stage.url + f"#8/45/{EAST.forecast(200).lon}")
    expect(page.locator("#alerts .alert")).to_have_count(3)
    wait_for_label(page, "CROWD")
    places = inside(
        page, "(scope.draw(performance.now()), scope.texts.filter(t => /CROWD/.test(t)).map(t => names[t]))"
    )
    assert len(places) >= 2
    assert all(abs(x - a) > 20 or abs(y - b) > 23 for (x, y), (a, b) in combinations(places, 2))
