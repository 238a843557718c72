import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import geoatf
from geoatf import Forecaster
from geoatf.simulator import simulate
from geoatf.units import AHEAD_S
from tests.support.tracks import START_S, as_frames, distance_m, fly, forecast, merged, where

every_model = pytest.mark.parametrize("model", ["dead-reckoning", "geoatf", "geoatf-flow"])


@every_model
def test_cutting_a_recording_short_changes_no_earlier_forecast(model):
    traffic = merged(*simulate(40, 500, batch_s=500))
    whole, cut = forecast(traffic, model), forecast(traffic[: len(traffic) * 2 // 3], model)
    count = len(cut)
    assert model in {name for name, _ in cut.model}
    assert whole.time_s[count] >= traffic["time_ms"][len(traffic) * 2 // 3] / 1000
    assert (cut.address.tolist(), cut.time_s.tolist()) == (
        whole.address[:count].tolist(),
        whole.time_s[:count].tolist(),
    )
    assert distance_m(cut.path, whole.path[:count]).max() < 1


@every_model
@pytest.mark.parametrize(
    "flight",
    [{"at": (52, 179.0, 10_668)}, {"at": (-30, 20, 10_668), "course_deg": 359.9}, {"at": (88.0, 0, 10_668)}],
    ids=["date line", "north", "pole"],
)
def test_level_flight_goes_straight_on_anywhere(model, flight):
    states = fly(700, speed_mps=230, **flight)
    forecasts = forecast(as_frames(states[:900]), model)
    assert np.abs(forecasts.path[..., 1]).max() <= 180
    assert distance_m(forecasts.path, where(states, forecasts.time_s[:, None] + AHEAD_S)).mean(1).max() < 1500


@every_model
@pytest.mark.parametrize("at", [(48, 2, 600), (90, 0, 600)], ids=str)
def test_a_hovering_aircraft_stays_about_where_it_is(model, at):
    forecasts = forecast(fly(at=at, speed_mps=0), model)
    assert distance_m(forecasts.path, np.array(at, float)).max() < 4000


@every_model
@pytest.mark.parametrize(("runway", "field_m"), [((52.31, 4.76), -4), ((39.86, -104.67), 1600)], ids=["AMS", "DEN"])
def test_a_landing_aircraft_never_goes_underground(model, runway, field_m):
    approach = fly(360, at=(runway[0] - 0.25, runway[1], field_m + 1500), speed_mps=72, course_deg=0, climb_mps=-3.8)
    path_m = forecast(approach, model).path[-1, :, 2]
    assert field_m - 100 <= path_m.min() < field_m + 150


def test_the_papers_model_hands_a_young_track_to_dead_reckoning():
    forecasts = list(forecast(fly(), "geoatf"))
    assert [one.model for one in forecasts] == [
        "geoatf" if one.time >= START_S + 225 else "dead-reckoning" for one in forecasts
    ]
    assert all(one.bound90 is None for one in forecasts)


def test_flow_foresees_the_turn_that_earlier_aircraft_made():
    route = {"at": (10, 10, 2500), "speed_mps": 110, "turn_s": 330}
    earlier, own = [fly(700, address=n, start_s=START_S - 300 * n, **route) for n in range(1, 6)], fly(700, **route)

    def error_m(forecaster, *flights):
        forecasts = forecaster.update(merged(*flights, own[:500]))
        last = np.flatnonzero(forecasts.address == 0xF001)[-1]
        return distance_m(forecasts.path[last], where(own, forecasts.time_s[last] + AHEAD_S)).mean()

    told = Forecaster()
    told.remember(geoatf.tracking.trails.samples(Forecaster("dead-reckoning").track(merged(*earlier))))
    assert error_m(told) == pytest.approx(error_m(Forecaster(), *earlier), abs=1)
    assert error_m(Forecaster(), *earlier) < 0.3 * error_m(Forecaster())


def test_flow_levels_off_at_the_selected_altitude():
    climb = fly(at=(10, 10, 3000), climb_mps=10, selected_alt_m=7620)
    assert forecast(climb, "geoatf-flow").path[-1, 5:9, 2] == pytest.approx(7620, abs=250)


def test_a_message_has_the_fields_of_the_contract():
    message = json.loads(Forecaster().update(fly(callsign=b"TEST123 ")).to_json()[-1])
    assert {name: message[name] for name in ("v", "icao24", "callsign", "model", "step_s", "alt_m", "speed_mps")} == {
        "v": 1, "icao24": "00f001", "callsign": "TEST123", "model": "geoatf-flow", "step_s": 15, "alt_m": 9000,
        "speed_mps": 200,
    }  # fmt: skip
    assert {name: len(values) for name, values in message["path"].items()} == {"lat": 16, "lon": 16, "alt_m": 16}
    assert list(message["bound90"]) == ["along_m", "cross_m", "alt_m"]
    assert all(0 < bounds[0] < bounds[15] for bounds in message["bound90"].values())


def test_lines_are_parsed_and_bad_ones_counted():
    dropped = Counter()
    reports = geoatf.parse(
        "1000.5,8D00F005593E0664204C695D2078\nnonsense\n*8D00F005593E0664204C695D2078;", 7, dropped=dropped
    )
    assert (reports["time_ms"].tolist(), dropped) == ([1_000_500, 7000], {"bad_line": 1})


def test_dead_reckoning_imports_no_torch():
    code = "import geoatf, sys; geoatf.Forecaster('dead-reckoning'); print({'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(("interval_s", "lone"), [(120, 9), (90, 0)])
def test_positions_too_far_apart_to_follow_are_counted(interval_s, lone):
    forecaster = Forecaster("dead-reckoning")
    assert bool(len(forecaster.update(fly(1200, interval_s=interval_s)))) == (not lone)
    assert forecaster.dropped["lone_position"] == lone
    assert ("within 100 s" in forecaster.explain()) == bool(lone)
