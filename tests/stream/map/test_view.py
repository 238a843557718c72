from dataclasses import replace

import pytest

from geoatf.conflicts.monitor import Monitor
from geoatf.reports import Box
from geoatf_stream.map import view
from geoatf_stream.map.sky import Sky
from geoatf_stream.map.view import Request, answer
from tests.support.flights import BYSTANDER, EAST, T0, WEST, in_order

WORLD = Box(-180, -90, 180, 90)


def sky_of(forecasts, speed=1):
    sky = Sky()
    for forecast in forecasts:
        sky.add(forecast, at=(forecast.time - T0) / speed)
    return sky


def ask(sky, box, run="run", **more):
    reply = answer(sky, Request(box, **more), run, at=0)
    return [each["id"] for each in reply["changed"]], reply["unchanged"], reply


def test_only_what_is_in_view_and_new_to_the_page_is_sent():
    sky = sky_of(flight.forecast(300) for flight in (EAST, WEST, BYSTANDER))
    changed, _, first = ask(sky, Box(-31, 44, -29, 46))
    assert changed == ["00f001", "00f002"]
    sky.add(EAST.forecast(315), at=0)
    assert ask(sky, WORLD, cursor=first["cursor"])[:2] == (["00f001", "00f003"], ["00f002"])
    assert ask(sky, WORLD, run="after a restart", cursor=first["cursor"])[1] == []


@pytest.mark.parametrize("box", [Box(170, -5, 190, 5), Box(-190, -5, -170, 5)])
def test_a_view_may_cross_the_date_line(box):
    flights = replace(EAST, origin=(0, 179)), replace(WEST, origin=(0, -179)), replace(BYSTANDER, origin=(0, 0))
    assert ask(sky_of(flight.forecast(300) for flight in flights), box)[0] == ["00f001", "00f002"]


def test_a_crowded_view_is_thinned_but_keeps_conflicts_and_the_selection(monkeypatch):
    monkeypatch.setattr(view, "MOST_IN_VIEW", 20)
    pair = [EAST.forecast(100), WEST.forecast(101)]
    sky = sky_of(pair + [replace(BYSTANDER, icao24=f"b{k:05x}").forecast(101) for k in range(400)])
    sky.add_alert(*Monitor().update(pair), at=0)
    changed, _, reply = ask(sky, WORLD, selected="b00007")
    assert reply["inView"] == 402 and 10 < len(changed) < 40 and {"00f001", "00f002", "b00007"} <= set(changed)


def test_silent_aircraft_and_abandoned_alerts_expire_but_a_slow_partition_does_not():
    sky = sky_of(in_order(EAST.forecasts(last_s=100), BYSTANDER.forecasts(last_s=300)))
    sky.add_alert(*Monitor().update([EAST.forecast(100), WEST.forecast(101)]), at=101)
    sky.add(WEST.forecast(150), at=290)
    sky.expire(at=300)
    assert sorted(sky.aircraft) == ["00f002", "00f003"] and not sky.alerts


@pytest.mark.parametrize("speed", [1, 20])
def test_the_clock_runs_at_the_speed_of_the_stream_and_ignores_a_wild_time(speed):
    sky = sky_of(EAST.forecasts(last_s=301), speed)
    sky.add(WEST.forecast(1e6), at=301 / speed)
    assert sky.clock.now_s(305 / speed) == pytest.approx(T0 + 305)
    assert not sky.clock.is_paused(305 / speed) and sky.clock.is_paused(1000)
