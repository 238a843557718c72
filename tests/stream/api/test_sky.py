"""What one source sends never changes what another's aircraft get."""

from collections import Counter
from dataclasses import replace
from itertools import groupby

import pytest

from geoatf.messages import decode_forecast
from geoatf_stream.api import sky as sky_module
from geoatf_stream.api.sky import Sky
from geoatf_stream.api.source import Source
from geoatf_stream.api.status import status_of
from tests.support.command import geoatf
from tests.support.flights import BYSTANDER, EAST, T0, WEST, in_order
from tests.support.skies import RANGE, TOPICS, alert, changed, heartbeat

YEAR_S = 365 * 86_400


def played(flight, last_s, speed=1, shift_s=0):
    """(arrival, forecast) of a flight whose clock is `shift_s` off the host's at the start."""
    return [(T0 + (f.time - T0) / speed, changed(f, time=f.time + shift_s)) for f in flight.forecasts(0, last_s)]


def sky_at(until_s, *arrivals, source=None):
    sky = Sky(source)
    for at, forecast in sorted((each for stream in arrivals for each in stream), key=lambda each: each[0]):
        if at <= T0 + until_s:
            sky.add(forecast, at)
            sky.expire(at)
    sky.expire(T0 + until_s)
    sky.answered_at = dict.fromkeys(TOPICS, T0 + until_s)
    return sky


def state(sky, icao24, at_s):
    each = sky.aircraft.get(icao24)
    return each and (each.trail, each.rate, each.is_stale(T0 + at_s), each.time_s(T0 + at_s))


@pytest.mark.parametrize(("speed", "shift_s"), [(1, 3600), (1, -3600), (1, 100), (50, -YEAR_S), (50, 0)])
def test_a_wrong_clock_or_a_fast_replay_does_not_hide_age_or_evict_a_live_aircraft(speed, shift_s):
    live, other = played(EAST, 100), played(WEST, 200 * speed, speed, shift_s)
    alone = [state(sky_at(at_s, live), "00f001", at_s) for at_s in (100, 120, 190)]
    assert [each and each[2] for each in alone] == [False, True, None]  # fresh, stale, gone
    assert [state(sky_at(at_s, live, other), "00f001", at_s) for at_s in (100, 120, 190)] == alone
    assert sky_at(100, live, other).aircraft["00f002"].rate == pytest.approx(speed)


def test_a_replay_of_the_same_airframe_does_not_take_the_place_of_the_live_one():
    live, replay = played(EAST, 100)[1:], played(replace(EAST, north_nm=50), 2000, speed=20, shift_s=-YEAR_S)
    assert state(sky_at(100, live, replay), "00f001", 100) == state(sky_at(100, live), "00f001", 100)


def test_a_recording_that_starts_again_is_shown_once_the_old_flight_has_fallen_silent():
    first = played(EAST, 300, shift_s=-YEAR_S)
    sky = sky_at(340, first, [(at + 310, forecast) for at, forecast in first])
    assert sky.aircraft["00f001"].anchor.time == T0 - YEAR_S + 30


def test_a_duplicate_is_no_sign_of_life_and_a_late_or_impossible_forecast_is_not_used():
    sky = sky_at(30, played(EAST, 31))
    for forecast in (
        changed(EAST.forecast(30), callsign="AGAIN"),
        EAST.forecast(15),
        changed(WEST.forecast(0), lat=91),
    ):
        sky.add(forecast, T0 + 60)
    (aircraft,) = sky.aircraft.values()
    assert (aircraft.callsign, len(aircraft.trail), aircraft.is_stale(T0 + 60)) == ("AGAIN", 3, True)
    assert sky.dropped == {"malformed": 1}


def test_past_the_limit_new_aircraft_are_counted_and_push_none_out(monkeypatch):
    monkeypatch.setattr(sky_module, "MOST_AIRCRAFT", 1)
    sky = sky_at(10, played(EAST, 10), played(WEST, 10))
    assert list(sky.aircraft) == ["00f001"] and sky.dropped == {"too_many_aircraft": 1}


def test_the_last_picture_of_an_ended_input_stays_without_those_that_had_landed():
    sky = sky_at(3, played(EAST, 100, speed=200, shift_s=-YEAR_S), played(WEST, 480, speed=200, shift_s=-YEAR_S))
    sky.source.ended = True
    sky.expire(T0 + 3600)
    assert list(sky.aircraft) == ["00f002"]


def test_a_head_start_is_not_taken_for_the_speed_of_a_source_that_says_its_own():
    sky = Sky(Source("simulated", speed=1))
    for forecast in in_order(EAST.forecasts(0, 46)):
        sky.add(forecast, at=0)
    assert not sky.aircraft["00f001"].is_stale(15)


def test_a_replay_that_slows_down_after_a_burst_is_followed_from_its_next_forecast():
    sky = Sky()
    for forecast, at in zip(EAST.forecasts(0, 61), (0, 0, 0, 0, 15), strict=True):
        sky.add(forecast, at)
    assert not sky.aircraft["00f001"].is_stale(30)


def test_silence_is_a_gap_only_once_forecasts_were_due():
    def feed(at_s, *flights):
        return status_of(sky_at(at_s, *(played(flight, 90.1) for flight in flights)), T0 + at_s).feed

    crowd = [replace(EAST, icao24=f"b{k:05x}", phase_s=k / 4) for k in range(60)]
    assert [feed(at_s, EAST) for at_s in (104, 109)] == ["running", "gap"]
    assert [feed(at_s, *crowd) for at_s in (92, 94)] == ["running", "gap"]


def fleet(count):
    return [replace(EAST, icao24=f"b{k:05x}", phase_s=15 * k / count) for k in range(count)]


@pytest.mark.parametrize(("count", "every", "speed"), [(20, 2, 1), (20, 2, 5), (240, 6, 1)])
def test_aircraft_that_fall_silent_together_make_the_feed_partial_even_once_dropped(count, every, speed):
    arrivals = [played(each, 280 if k % every else 60, speed, -YEAR_S) for k, each in enumerate(fleet(count))]
    statuses = [status_of(sky_at(s / speed, *arrivals), T0 + s / speed) for s in (59, 95, 270)]
    lost = count // every
    assert [(each.feed, each.overdue, each.missing) for each in statuses] == [
        ("running", 0, 0),
        ("partial", lost, 0),
        ("partial", 0, lost),
    ]


def test_a_partial_feed_runs_again_when_most_are_back_or_after_ten_minutes():
    flights = fleet(40)
    arrivals = [played(each, 700 if k < 10 else 60) for k, each in enumerate(flights)]
    back = [played(each, 700)[14:] for each in flights[20:]]  # the other ten have landed

    def feed(at_s, *more):
        return status_of(sky_at(at_s, *arrivals, *more), T0 + at_s).feed

    assert [feed(200, *back), feed(240, *back), feed(600), feed(690)] == ["partial", "running", "partial", "running"]


def test_real_landings_and_fading_are_counted_but_are_no_failure(shared):
    done = geoatf("forecast", shared / "data/tracks/paris.parquet", "--model", "dead-reckoning")
    forecasts = sorted(
        (decode_forecast(line, Counter()) for line in done.stdout.encode().splitlines()), key=lambda each: each.time
    )
    sky, statuses = Sky(), []
    for _, batch in groupby(forecasts, lambda forecast: forecast.time // 5):
        for forecast in batch:
            sky.add(forecast, at := forecast.time)
        sky.expire(at)
        sky.answered_at = dict.fromkeys(TOPICS, at)
        statuses.append(status_of(sky, at))
    assert {each.feed for each in statuses} == {"running"}
    assert max(each.overdue for each in statuses) >= 5


def test_the_best_live_heartbeat_says_who_is_checking_and_its_zones_go_with_it():
    sky = sky_at(0, played(BYSTANDER, 10))
    sky.add_heartbeat(heartbeat(instance="drone", only=["~000001"], zones=[RANGE]), T0)
    sky.add_heartbeat(heartbeat(instance="all"), T0 - 3)
    assert [status_of(sky, T0 + s).checking for s in (0, 2, 3.5)] == ["checking", "partly", "unknown"]
    assert sky.outlines() == [RANGE]
    sky.add_alert(alert(), T0)
    sky.expire(T0 + 100)
    assert not sky.outlines() and not sky.alerts
