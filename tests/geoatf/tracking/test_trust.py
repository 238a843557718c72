"""Positions are trusted as far as they deserve."""

from collections import Counter

import numpy as np
import pytest

import geoatf
from geoatf.frames import from_frames
from geoatf.reports import Kind, Source
from geoatf.simulator.encoder import callsign_frames
from geoatf.tracking.trails import POINT, Column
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

CASE_START_S = 1_767_686_400
NO_VELOCITY = {"track_deg": np.nan, "vertical_rate_mps": np.nan}


def named(frames, category):
    """With an identification every 10 s, the first of them late."""
    times_s = START_S + np.arange(9.9, 400, 10)
    names = callsign_frames(np.full(len(times_s), 0xF001), np.full(len(times_s), b"TEST"))
    first_byte = (4 - "ABCD".index(category[0])) << 3 | int(category[1])
    return merged(frames, rewritten(from_frames(Counter(), times_s, names), 32, 8, first_byte))


def test_clean_tracks_are_sound_and_get_no_extra_width(heard):
    trails, _ = tracked(heard(jittered(fly(turn_s=100, speed_mps=60), 10)))
    assert trails["sound"].all()
    assert not any(trails[name].any() for name in ("position_sigma_m", "velocity_sigma_mps", "alt_sigma_m"))


def test_misdated_fixes_are_not_taken_for_noise():
    states = fly(interval_s=10, turn_s=200)
    states["time_ms"] += np.random.default_rng(0).integers(-3000, 3000, len(states))
    trails, dropped = tracked(states)
    assert trails["sound"].all() and not dropped


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("source", [Source.MLAT, Source.ADSB], ids=["marked", "unmarked"])
@pytest.mark.parametrize("interval_s", [1, 3])
def test_a_noisy_track_is_smoothed_and_says_how_unsure_it_is(interval_s, source, seed):
    true = fly(speed_mps=56.6, course_deg=45, at=(60, 24, 900), interval_s=interval_s, source=source, **NO_VELOCITY)
    true["speed_mps"] = np.nan
    trails, _ = tracked(jittered(true, 300, seed))
    trails = trails[trails["time_ms"] > (START_S + 60) * 1000]
    newest = trails["samples"][:, -1]
    assert len(trails) >= 21 and not trails["sound"].any()
    assert np.abs(newest[:, Column.SPEED_MPS] - 56.6).mean() < 5
    assert np.abs(newest[:, Column.TRACK_DEG] - 45).mean() < 5
    assert distance_m(newest[:, POINT], where(true, newest[:, Column.TIME_S])).mean() < 220  # 376 as reported
    assert 200 < np.median(trails["position_sigma_m"]) < 450 and (trails["velocity_sigma_mps"] > 1).all()


def test_smoothing_follows_a_turn():
    true = fly(speed_mps=60, turn_s=200, interval_s=2, source=Source.MLAT, **NO_VELOCITY)
    trails, _ = tracked(jittered(true, 200))
    newest = trails["samples"][:, -1]
    assert distance_m(newest[:, POINT], where(true, newest[:, Column.TIME_S])).max() < 800
    assert np.abs(newest[newest[:, Column.TIME_S] > START_S + 270, Column.TRACK_DEG] - 180).max() < 20
    assert np.isfinite(trails["samples"][-1, 0, 0])


@pytest.mark.parametrize(("type_code", "nic", "sound"), [(11, 8, True), (13, 6, True), (16, 2, False), (18, 0, False)])
def test_low_integrity_is_forecast_but_teaches_nothing(type_code, nic, sound):
    for reports in (fly(60, nic=nic), as_frames(fly(60), type_code)):
        trails, _ = tracked(reports)
        assert len(trails) == 5 and (trails["sound"] == sound).all()
        assert ((trails["position_sigma_m"] > 0) == (nic < 7)).all()


@pytest.mark.parametrize("speed_mps", [200, np.nan, 0], ids=["speed goes on", "no speed", "speed 0"])
def test_a_frozen_position_is_no_fix(heard, speed_mps):
    states = fly(600, at=(48, 2, 2000))
    for name in ("lat", "lon"):
        states[name][200:] = states[name][200]
    states["speed_mps"][200:] = speed_mps
    trails, dropped = tracked(heard(states))
    assert START_S + 85 < trails["time_ms"].max() / 1000 <= START_S + 100.5
    assert dropped["frozen_position"] >= 990


def test_a_position_that_is_frozen_from_the_start_or_but_for_its_last_digits_gives_no_forecast(heard):
    states = fly(at=(48, 2, 2000))
    states["lat"], states["lon"] = 48, 2
    for reports in (states, jittered(states, 3)):
        trails, dropped = tracked(heard(reports))
        assert len(trails) == 0 and dropped["frozen_position"]


def test_positions_of_zero_are_none(heard):
    states = fly()
    states["lat"][120:] = states["lon"][120:] = 0
    trails, dropped = tracked(heard(states))
    assert trails["time_ms"].max() < (START_S + 60) * 1000 and dropped["no_position"] == 680


SLOW_AT_CRUISE = {"at": (60, 27.7, 11_278), "speed_mps": 25.7}


@pytest.mark.parametrize("said", [{"category": b"A3"}, {"category": b"A1"}, {"callsign": b"THY9BP"}], ids=str)
def test_an_aeroplane_cannot_fly_slowly_at_a_cruising_level(said):
    trails, dropped = tracked(fly(**SLOW_AT_CRUISE, **said))
    assert len(trails) == 0 and dropped["impossible_track"] > 25


def test_an_address_that_flew_as_a_jet_is_no_balloon_and_is_forecast_again_once_the_spoofing_ends(heard):
    true = fly(1400, at=(58, 25, 11_278), speed_mps=240)
    spoofed = fly(300, start_s=START_S + 600, **SLOW_AT_CRUISE)
    forecasts = forecast(heard(merged(true[:240], spoofed, true[1800:])))
    assert distance_m(forecasts.anchor, where(true, forecasts.time_s)).max() < 10
    assert forecasts.time_s[forecasts.time_s > START_S + 120][0] < START_S + 930


@pytest.mark.parametrize(
    ("category", "alt_m", "speed_mps"),
    [
        ("B2", 11_278, 25),
        ("A0", 18_000, 5),
        ("B2", 600, 2),
        ("B1", 8_000, 15),
        ("A7", 150, 0),
        ("B6", 100, 0),
        ("A1", 900, 15),
    ],
)
def test_balloons_gliders_and_hovering_helicopters_are_forecast(category, alt_m, speed_mps):
    states = fly(at=(48, 2, alt_m), speed_mps=speed_mps, category=category.encode())
    for reports in (states, named(as_frames(states), category))[: 1 + (alt_m < 15_000)]:
        trails, _ = tracked(reports)
        assert len(trails) >= 26 and (trails["sound"] == (alt_m < 5_000)).all()


@pytest.mark.parametrize(("category", "reason"), [("C2", "vehicle"), ("C1", "vehicle"), ("A3", "on_ground")])
def test_vehicles_and_taxiing_airliners_get_no_forecast(category, reason):
    states = fly(at=(48, 2, 100), speed_mps=7, category=category.encode())
    for reports in (states, named(as_frames(states), category)):
        trails, dropped = tracked(reports)
        assert len(trails) == 0 and dropped[reason] > 20


@pytest.mark.parametrize("speed_mps", [7, 70])
def test_an_altitude_of_zero_for_on_the_ground_is_no_flight(heard, speed_mps):
    trails, dropped = tracked(heard(fly(at=(39.855, -104.67, 0), speed_mps=speed_mps)))
    assert len(trails) == 0 and dropped["on_ground"] == 800


@pytest.mark.parametrize("speed_mps", [10, 50])
def test_away_from_airfields_zero_is_an_altitude(heard, speed_mps):
    trails, _ = tracked(heard(fly(at=(45, -30, 0), speed_mps=speed_mps)))
    assert len(trails) >= 26 and not trails["samples"][:, -1, Column.ALT_M].any()


def test_a_jump_to_zero_is_no_altitude_anywhere(heard):
    states = fly(at=(45, -30, 3000), speed_mps=60)
    states["alt_m"][200:] = 0
    assert tracked(heard(states))[0]["samples"][:, -1, Column.ALT_M].min() > 2990


def test_a_helicopter_may_have_an_airlines_callsign():
    said = {"speed_mps": 0, "category": b"A7", "callsign": b"RGA1"}
    assert len(tracked(fly(at=(46, 8, 4_500), **said))[0]) >= 26
    assert len(tracked(fly(at=(46, 8, 11_000), **said))[0]) == 0


@pytest.mark.parametrize("climb_mps", [0, 1])
@pytest.mark.parametrize(("height", "category", "by_s"), [("gnss", b"", 5), ("baro", b"B6", 5), ("baro", b"", 32)])
def test_a_drone_with_no_velocity_may_stand_still(climb_mps, height, category, by_s):
    states = fly(at=(48, 2, 100), speed_mps=0, climb_mps=climb_mps, interval_s=1, category=category, **NO_VELOCITY)
    states["speed_mps"], states["lat"], states["lon"] = np.nan, 48, 2
    if height == "gnss":
        states["gnss_alt_m"], states["alt_m"] = states["alt_m"], np.nan
    trails, _ = tracked(states)
    assert len(trails) >= 25 and trails["time_ms"][0] <= (START_S + by_s) * 1000


@pytest.mark.parametrize(("alt_m", "refreshed_s"), [(1000, 5), (1000, 20), (9000, 60), (9000, 400)])
def test_stale_positions_with_no_velocity_are_no_fixes(alt_m, refreshed_s):
    true = fly(at=(48, 2, alt_m), speed_mps=120, interval_s=1, **NO_VELOCITY)
    true["speed_mps"] = np.nan
    stale = true[np.arange(len(true)) // refreshed_s * refreshed_s]
    stale["time_ms"] = true["time_ms"]
    times_ms = tracked(stale)[0]["time_ms"].tolist()
    assert times_ms == tracked(true[::refreshed_s])[0]["time_ms"].tolist() and bool(times_ms) == (refreshed_s < 400)


def test_an_approach_may_pass_through_an_altitude_of_zero():
    frames = as_frames(fly(100, at=(52.3, 4.7, 200), speed_mps=70, climb_mps=-3.5))
    assert (frames["kind"] <= Kind.ODD).sum() == 200 and not tracked(frames)[1]["on_ground"]


@pytest.mark.parametrize(
    ("name", "until_s", "reason"),
    [
        ("spoofed-slow-at-cruise.csv", 120, "impossible_track"),
        ("zero-cpr.csv", 60, "no_position"),
        ("taxi-altitude-zero.jsonl", 0, "on_ground"),
        ("vehicle-airborne-frames.csv", 0, "vehicle"),
    ],
)
def test_files_whose_forecasts_must_stop(shared, name, until_s, reason):
    trails, dropped = tracked(*geoatf.read(shared / "data/cases" / name))
    assert (trails["time_ms"] < (CASE_START_S + until_s) * 1000).all() and len(trails) >= until_s // 15
    assert dropped[reason]


def test_the_file_of_jittering_mlat(shared):
    forecasts = forecast(merged(*geoatf.read(shared / "data/cases/mlat-jitter-no-velocity.csv")))
    assert len(forecasts) >= 24
    np.testing.assert_allclose(forecasts.velocity[:, 0], 56.6, atol=10)
    np.testing.assert_allclose(forecasts.velocity[:, 1], 45, atol=12)


def test_real_spoofing_gives_no_forecast(shared):
    forecasts = forecast(merged(*geoatf.read(shared / "data/formats/traffic-noisy-spoofing.json.gz")))
    assert len(forecasts) > 320 and forecasts.velocity[:, 0].min() > 100
