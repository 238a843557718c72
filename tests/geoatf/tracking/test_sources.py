"""One aircraft that is heard in several ways: the best of them is followed, and the others change nothing."""

import numpy as np
import pytest

import geoatf
from geoatf.reports import Source
from tests.support.tracks import (
    START_S,
    as_frames,
    distance_m,
    fly,
    forecast,
    jittered,
    merged,
    rewritten,
    tracked,
    where,
)

FLIGHT = {"speed_mps": 130, "turn_s": 200, "climb_mps": -3}


def in_order_of(arrival_ms, *streams):
    return np.concatenate(streams)[np.argsort(np.concatenate(arrival_ms), kind="stable")]


def second_receiver(reports, fast_s, share):
    """A share of the reports with a wrong clock, and when they arrive."""
    rng = np.random.default_rng(0)
    weak = reports[rng.random(len(reports)) < share]
    arrival_ms = weak["time_ms"] + rng.integers(-40, 40, len(weak))
    weak["time_ms"] += round(1000 * fast_s) + 7
    return weak, arrival_ms


def errors_m(forecasts, truth):
    """After a minute"""
    return distance_m(forecasts.path[:, 3], where(truth, forecasts.time_s + 60))


@pytest.mark.parametrize("order", ["arrival", "time"])
@pytest.mark.parametrize("share", [0.1, 0.5])
@pytest.mark.parametrize("fast_s", [30, -30, 8, 90])
def test_a_weak_second_receiver_with_a_wrong_clock_is_no_worse_than_none(heard, fast_s, share, order):
    good = heard(fly(**FLIGHT))
    weak, arrival_ms = second_receiver(good, fast_s, share)
    both = merged(good, weak) if order == "time" else in_order_of([good["time_ms"], arrival_ms], good, weak)
    alone, ours = (
        {one.time: one for one in forecast(reports) if 40 < one.time - START_S < 400} for reports in (good, both)
    )
    assert ours.keys() == alone.keys()
    for time_s, one in ours.items():
        assert (one.lat, one.lon, one.alt_m) == (alone[time_s].lat, alone[time_s].lon, alone[time_s].alt_m)
        assert one.track_deg == pytest.approx(alone[time_s].track_deg, abs=3)


@pytest.mark.parametrize("fast_s", [600, -7200])
def test_a_weak_second_receiver_whose_clock_is_far_off_adds_no_forecast(heard, fast_s):
    good = heard(fly(**FLIGHT))
    weak, arrival_ms = second_receiver(good, fast_s, 0.3)
    ours = forecast(in_order_of([good["time_ms"], arrival_ms], good, weak))
    assert ours.to_json() == forecast(good).to_json()


def test_two_aircraft_on_one_address_never_pair_to_a_phantom():
    rng = np.random.default_rng(0)
    for interval_s in [0.5, 1, 2, 4] * 10:
        other = {"at": (*rng.uniform([47, 1], [49, 3]), 9000), "course_deg": rng.uniform(0, 360)}
        one = fly(200, interval_s=interval_s)
        two = fly(200, interval_s=interval_s, start_s=START_S + rng.uniform(0, interval_s), **other)
        forecasts = forecast(merged(as_frames(one), as_frames(two)))
        misses_m = [distance_m(forecasts.anchor, where(states, forecasts.time_s)) for states in (one, two)]
        assert (np.minimum(*misses_m) < 300).all()


def test_a_good_receiver_takes_over_from_a_weak_one_that_heard_the_aircraft_first(heard):
    states = fly(**FLIGHT)
    weak, arrival_ms = second_receiver(heard(states), 30, 0.3)
    good = heard(states[120:])
    forecasts = forecast(in_order_of([good["time_ms"], arrival_ms], good, weak))
    later = forecasts.time_s > START_S + 130
    assert later.sum() >= 17 and distance_m(forecasts.anchor[later], where(states, forecasts.time_s[later])).max() < 10


@pytest.mark.parametrize("shift_s", [-1200, 7200, -3e7])
@pytest.mark.parametrize("burst", [1, 200])
def test_a_backlog_or_replay_of_the_same_aircraft_leaves_its_live_track_alone(heard, shift_s, burst):
    live, other = heard(fly()), heard(fly(start_s=START_S + shift_s, at=(40, 2, 9000)))
    turns = np.arange(len(live)) // burst
    ours = [one for one in forecast(in_order_of([turns, turns], live, other)) if abs(one.time - START_S) < 500]
    assert ours == list(forecast(live))


def test_a_minute_that_is_delivered_again_changes_nothing(heard):
    reports = heard(fly(**FLIGHT))
    again = np.concatenate(
        [reports[reports["time_ms"] < (START_S + 260) * 1000], reports[reports["time_ms"] > (START_S + 190) * 1000]]
    )
    assert forecast(again).to_json() == forecast(reports).to_json()


def copies(states, source, as_states):
    late = jittered(states, 200)
    late["time_ms"] += 2_013
    late["source"] = source
    return late if as_states else rewritten(as_frames(late, 18 if source == Source.MLAT else 13), 0, 8, 0x92)


@pytest.mark.parametrize("source", [Source.MLAT, Source.TISB])
def test_an_aircrafts_own_reports_win_over_copies(heard, source):
    own, others = heard(fly(**FLIGHT)), copies(fly(**FLIGHT), source, heard is np.copy)
    assert forecast(merged(own, others)).to_json() == forecast(own).to_json()
    assert tracked(merged(own, others))[1]["worse_source"] == len(others)


def test_mlat_carries_a_track_through_a_gap_in_its_own_reports(heard):
    states = fly(600)
    trails, _ = tracked(merged(heard(states[:400]), heard(states[800:]), copies(states, Source.MLAT, heard is np.copy)))
    time_s = trails["time_ms"] / 1000 - START_S
    assert np.diff(time_s).max() < 30 and np.isfinite(trails["samples"][time_s > 250, 0, 0]).all()
    assert ((trails["source"] == Source.MLAT) == ((time_s > 200) & (time_s < 400))).all()
    assert not trails["sound"][trails["source"] == Source.MLAT].any() and trails["sound"][-1]


def test_mlat_is_followed_while_the_aircrafts_own_position_is_spoofed():
    true = fly(600, at=(58, 25, 11_000), speed_mps=240, category=b"A3")
    spoofed = fly(400, at=(60, 27.7, 11_000), speed_mps=25, start_s=START_S + 200, category=b"A3")
    forecasts = forecast(merged(true[:400], spoofed, copies(true, Source.MLAT, True)))
    assert (forecasts.time_s > START_S + 240).sum() >= 23
    assert distance_m(forecasts.anchor, where(true, forecasts.time_s)).max() < 1500


@pytest.mark.parametrize("other", [(48.4, 2.5, 8000.0), (48.4, 2.5, 9000.0), (48.0, 2.0, 8000.0)], ids=str)
@pytest.mark.parametrize("interval_s", [0.5, 4])
def test_of_two_aircraft_that_appear_together_on_one_address_one_is_followed(heard, other, interval_s):
    one, two = fly(interval_s=interval_s), fly(at=other, course_deg=150, start_s=START_S + 0.2, interval_s=interval_s)
    forecasts = forecast(merged(heard(one), heard(two)))
    scored = forecasts.time_s < START_S + 330
    assert scored.sum() >= (18 if interval_s < 1 else 12)  # few frames take long to sort out
    assert min(errors_m(forecasts, states)[scored].max() for states in (one, two)) < 300


def test_the_file_with_two_aircraft_on_one_address(shared):
    trails, _ = tracked(*geoatf.read(shared / "data/cases/one-address.jsonl"))
    assert len(trails) >= 40 and set(trails["samples"][:, -1, 1]) == {45.0}
