from dataclasses import replace

import pytest

from geoatf.reports import Box
from geoatf_stream.api.sky import Sky
from geoatf_stream.map import listing, view
from geoatf_stream.map.view import Request, answer
from tests.support.flights import BYSTANDER, EAST, T0, WEST
from tests.support.skies import alert, changed

WORLD = Box(-180, -90, 180, 90)


def sky_of(forecasts):
    sky = Sky()
    for forecast in forecasts:
        sky.add(forecast, at=0)
    return sky


def ask(sky, box, **more):
    reply = answer(sky, Request(box, **more), at=0)
    return [each["id"] for each in reply["changed"]], reply["unchanged"], reply


def test_only_what_is_in_view_and_new_to_the_page_is_sent():
    forecasts = [flight.forecast(300) for flight in (EAST, WEST, BYSTANDER)]
    changed, _, first = ask(sky := sky_of(forecasts), Box(-31, 44, -29, 46))
    assert changed == ["00f001", "00f002"]
    sky.add(EAST.forecast(315), at=0)
    assert ask(sky, WORLD, cursor=first["cursor"])[:2] == (["00f001", "00f003"], ["00f002"])
    assert ask(sky_of(forecasts), WORLD, cursor=first["cursor"])[1] == []  # after a restart


@pytest.mark.parametrize("box", [Box(170, -5, 190, 5), Box(-190, -5, -170, 5)])
def test_a_view_may_cross_the_date_line(box):
    flights = replace(EAST, origin=(0, 179)), replace(WEST, origin=(0, -179)), replace(BYSTANDER, origin=(0, 0))
    assert ask(sky_of(flight.forecast(300) for flight in flights), box)[0] == ["00f001", "00f002"]


def test_a_crowded_view_is_thinned_but_keeps_conflicts_emergencies_and_the_selection(monkeypatch):
    monkeypatch.setattr(view, "MOST_IN_VIEW", 20)
    crowd = [changed(BYSTANDER.forecast(200), icao24=f"b{k:05x}") for k in range(400)]
    crowd[9].squawk = "7600"
    sky = sky_of([EAST.forecast(200), WEST.forecast(200), *crowd])
    sky.add_alert(alert(), at=0)
    sent, _, reply = ask(sky, WORLD, selected="b00007")
    assert reply["share"] < 0.1 and 10 < len(sent) < 40 and {"00f001", "00f002", "b00007", "b00009"} <= set(sent)


def test_the_list_has_collisions_first_and_keeps_the_opened_one(monkeypatch):
    monkeypatch.setattr(listing, "MOST_LISTED", 2)
    sky = sky_of([EAST.forecast(200), WEST.forecast(200)])
    sky.add_alert(alert(id="advisory", level="advisory", closest_s=230), at=0)
    sky.add_alert(alert(id="soon", closest_s=240), at=0)
    sky.add_alert(alert(id="collision", severity="collision"), at=0)
    listed = [[each["alert"].id for each in ask(sky, WORLD, opened=id)[2]["warnings"]] for id in (None, "advisory")]
    assert listed == [["collision", "soon"], ["collision", "soon", "advisory"]]


def test_the_header_clock_is_that_of_most_aircraft_in_view_and_stands_still_when_they_stop():
    sky = sky_of([EAST.forecast(200), WEST.forecast(207), changed(BYSTANDER.forecast(200), time=T0 + 3600)])
    assert [answer(sky, Request(WORLD), at)["clock"]["time"] - T0 for at in (0, 10, 60)] == [207] * 3
    assert ask(sky, Box(-28, 40, -27, 46))[2]["clock"]["time"] == T0 + 3600


def test_home_is_the_busiest_place_and_not_the_sea_between_two():
    sky = sky_of([EAST.forecast(200), WEST.forecast(200), replace(BYSTANDER, origin=(-30, 150)).forecast(200)])
    assert ask(sky, WORLD, home=True)[2]["home"] == pytest.approx((-30.3, 45, -29.7, 45), abs=0.01)
