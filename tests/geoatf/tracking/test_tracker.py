from collections import Counter

import numpy as np
import pytest
from pyModeS import PipeDecoder

import geoatf
from geoatf import Forecaster
from geoatf.frames import from_frames
from geoatf.reports import NON_ICAO, Kind
from geoatf.simulator import simulate
from geoatf.simulator.encoder import callsign_frames, target_frames
from geoatf.tracking.tracker import REBUILD_S
from geoatf.tracking.trails import Column
from geoatf.units import FOOT_M
from tests.support.tracks import START_S, as_frames, distance_m, fly, forecast, merged, rewritten, tracked, where


@pytest.fixture(scope="module")
def traffic():
    return merged(*simulate(20, 700, batch_s=700))


def test_an_aircraft_is_forecast_every_15_s_from_its_first_seconds(heard):
    states = fly()
    forecasts = forecast(heard(states))
    assert 3 <= forecasts.time_s[0] - START_S <= 4
    assert forecasts.time_s[-1] > START_S + 384
    np.testing.assert_allclose(np.diff(forecasts.time_s[1:]), 15, atol=0.5)
    assert distance_m(forecasts.anchor, where(states, forecasts.time_s)).max() < 10


def test_neighbouring_addresses_fall_due_at_different_instants():
    forecasts = forecast(merged(*(fly(60, address=0x400000 + n) for n in range(150))))
    assert np.bincount((forecasts.time_s[-150:] % 15).astype(int), minlength=15).min() >= 5


def test_anchors_and_velocities_are_those_of_decoding_every_frame(traffic):
    decoder, positions, velocities, latest = PipeDecoder(), {}, {}, {}
    for report in traffic[:15_000]:
        fields = dict(decoder.decode(report["frame"].tobytes().hex(), timestamp=report["time_ms"] / 1000))
        key = fields["icao"].lower(), report["time_ms"] / 1000
        if report["kind"] == Kind.VELOCITY:
            latest[key[0]] = fields["groundspeed"] * 1852 / 3600, fields["track"], fields["vertical_rate"] * 0.00508
        elif fields.get("latitude") is not None:
            positions[key] = fields["latitude"], fields["longitude"], fields["altitude"] * 0.3048
            velocities[key] = latest.get(key[0])
    # PipeDecoder takes longer to give an aircraft's first position.
    forecasts = [
        one for one in forecast(traffic[:15_000]) if (one.icao24, one.time) in positions or one.time > START_S + 15
    ]
    assert len(forecasts) > 150
    for one in forecasts:
        assert distance_m(np.array([one.lat, one.lon, one.alt_m]), np.array(positions[one.icao24, one.time])) < 0.2
        reported = one.speed_mps, one.track_deg, one.vertical_rate_mps
        assert reported == pytest.approx(velocities[one.icao24, one.time], abs=0.52)  # pyModeS gives whole knots
    assert all(one.callsign and one.selected_alt_m is not None for one in forecasts[-20:])


def test_batches_of_any_size_give_the_same_forecasts(traffic):
    forecaster, cuts = Forecaster("dead-reckoning"), np.sort(np.random.default_rng(0).integers(0, len(traffic), 300))
    pieces = [message for batch in np.split(traffic, cuts) for message in forecaster.update(batch).to_json()]
    assert pieces == forecast(traffic).to_json()


def test_a_cold_start_gives_the_same_forecasts_after_the_rebuild_time(traffic):
    def late(reports):
        return [one for one in forecast(reports) if one.time > START_S + 200 + REBUILD_S]

    assert len(late(traffic)) > 100
    assert late(traffic[traffic["time_ms"] > (START_S + 200) * 1000]) == late(traffic)


def test_frames_that_come_twice_and_late_change_nothing():
    frames = as_frames(fly())
    again = np.r_[np.arange(len(frames)), np.arange(len(frames))]
    arrival = np.r_[
        np.arange(len(frames)), np.arange(len(frames)) + np.random.default_rng(0).uniform(0, 20, len(frames))
    ]
    assert forecast(frames[again[np.argsort(arrival)]]).to_json() == forecast(frames).to_json()


@pytest.mark.parametrize(
    ("lines", "samples"),
    [
        (["1000,8D00F0015809670448D60D4EC20D", "1001,8D00F001580953CF23C5317545A3"], 1),
        (["1000,8D00F0025893F696E3FE7476D903", "1024,8D00F002589B132BFC05D04117B3"], 0),
        (["1000,8B00F003ADD674C230732C0EE013"], 0),
    ],
)
def test_one_pair_of_frames_is_never_enough(lines, samples):
    trails = Forecaster("dead-reckoning").track(geoatf.parse(lines))
    assert len(trails) == samples
    assert not trails["ready"].any()


def test_one_bad_frame_is_no_phantom_however_often_it_is_paired():
    frames = as_frames(fly(9.5))
    positions = frames[frames["kind"] <= Kind.ODD]
    bad = rewritten(positions[:1], 54, 17, 1234)
    assert len(forecast(merged(bad, positions[1::2]))) == 0


@pytest.mark.parametrize("bad_row", range(6))
def test_a_bad_frame_at_the_start_only_delays_the_first_forecast(bad_row):
    frames = as_frames(fly(60))
    row = np.flatnonzero(frames["kind"] <= Kind.ODD)[bad_row]
    frames[row] = rewritten(frames[row : row + 1], 54, 17, 1234)[0]
    forecasts = forecast(frames)
    assert forecasts.time_s[0] < START_S + 20
    assert distance_m(forecasts.anchor, where(fly(), forecasts.time_s)).max() < 10


def test_a_jump_by_one_cpr_zone_is_noticed():
    after = fly()[400:]
    after["lat"] += 6  # an even frame of this is the same as before
    forecasts = forecast(merged(as_frames(fly()[:400]), as_frames(after)))
    later = forecasts.time_s > START_S + 230
    assert later.sum() >= 10 and distance_m(forecasts.anchor[later], where(after, forecasts.time_s[later])).max() < 10


def test_a_non_icao_address_is_not_merged_with_the_icao_one():
    both = forecast(merged(fly(address=0xF004), fly(address=NON_ICAO | 0xF004, at=(50, 8, 3000))))
    assert {(one.icao24, round(one.lat)) for one in both} == {("00f004", 48), ("~00f004", 50)}


@pytest.mark.parametrize(("field", "error"), [("lat", 0.05), ("lat", 20), ("alt_m", 300), ("alt_m", -6000)])
def test_a_wild_fix_is_dropped_and_the_next_takes_its_place(heard, field, error):
    states, clean = fly(), forecast(heard(fly()))
    states[field][states["time_ms"] == round(clean.time_s[10] * 1000)] += error
    forecasts = forecast(heard(states))
    assert 0 < forecasts.time_s[10] - clean.time_s[10] <= 1
    assert len(forecasts) == len(clean)
    assert distance_m(forecasts.anchor, where(fly(), forecasts.time_s)).max() < 10


@pytest.mark.parametrize("jump_s", range(200, 215, 3))
def test_a_lasting_jump_gives_a_new_track_within_30_s(heard, jump_s):
    after = fly(200, at=(49.0, 3.0, 9000.0), start_s=START_S + jump_s)
    forecasts = forecast(heard(merged(fly(jump_s), after)))
    later = forecasts.time_s >= START_S + jump_s
    assert forecasts.time_s[later][0] <= START_S + jump_s + 30
    assert distance_m(forecasts.anchor[later], where(after, forecasts.time_s[later])).max() < 10


@pytest.mark.parametrize("other_alt_m", [9000.0, 4000.0])
def test_two_aircraft_on_one_address_are_never_blended(heard, other_alt_m):
    one = fly(600)
    other = fly(400, at=(48.4, 2.5, other_alt_m), course_deg=150, start_s=START_S + 100.2)
    rng = np.random.default_rng(1)
    both = merged(heard(one), heard(other))
    forecasts = forecast(both[rng.random(len(both)) < 0.7])
    assert len(forecasts) > 25
    minute = forecasts.time_s + 60
    misses_m = [distance_m(forecasts.path[:, 3], where(states, minute)) for states in (one, other)]
    assert np.minimum(*misses_m)[minute < START_S + 500].max() < 300


@pytest.mark.parametrize("wild_s", [START_S * 500, START_S + 1e8, 0])
def test_one_wild_time_disturbs_nothing(heard, wild_s):
    reports = merged(heard(fly()), heard(fly(address=0xF002)))
    wild = reports[900:901].copy()
    wild["time_ms"] = wild_s * 1000
    forecaster = Forecaster("dead-reckoning")
    messages = [m for batch in (reports[:900], wild, wild, reports[900:]) for m in forecaster.update(batch).to_json()]
    assert messages == forecast(reports).to_json()


@pytest.mark.parametrize("jump_s", [86_400, -86_400, 0])
def test_forecasts_go_on_after_a_jump_in_time(heard, jump_s):
    forecaster, second = Forecaster("dead-reckoning"), heard(fly(start_s=START_S + jump_s))
    forecaster.update(heard(fly()))
    assert forecaster.update(second).to_json() == forecast(second).to_json()


def test_an_aircraft_on_the_ground_gets_no_forecast_but_a_flickering_flag_costs_none():
    states = fly()
    states["kind"][5::40] = Kind.GROUND_STATE
    assert len(forecast(states)) == len(forecast(fly()))
    states["kind"][400:] = Kind.GROUND_STATE
    states["kind"][600] = Kind.STATE
    assert forecast(states).time_s.max() < START_S + 200


def test_the_count_of_aircraft_leaves_out_those_that_have_fallen_silent():
    forecaster = Forecaster("dead-reckoning")
    for partition in (0, 1):
        forecaster.track(merged(*(fly(40, address=n) for n in range(10))), partition)
    assert forecaster.aircraft == 20
    forecaster.track(merged(fly(start_s=START_S + 40), fly(address=0xF002, start_s=START_S + 40)), 0)
    assert forecaster.aircraft == 2 + 10
    forecaster.forget(1)
    assert forecaster.aircraft == 2


def test_each_report_may_have_its_own_partition(traffic):
    forecaster = Forecaster("dead-reckoning")
    trails = forecaster.track(traffic, traffic["address"] % 3)
    assert forecaster.predict(trails).to_json() == forecast(traffic).to_json()
    everyone = forecaster.aircraft
    forecaster.forget(1)
    assert 0 < forecaster.aircraft < everyone


def test_a_partition_that_is_forgotten_starts_afresh_and_the_others_go_on(traffic):
    forecaster, (first, second) = Forecaster("dead-reckoning"), np.array_split(traffic, 2)
    for partition in range(3):
        forecaster.track(first, partition)
    forecaster.forget(1)
    afresh, onward = (forecaster.predict(forecaster.track(second, partition)).to_json() for partition in (1, 2))
    assert afresh == forecast(second).to_json()
    assert onward == forecast(traffic).to_json()[-len(onward) :]


@pytest.mark.parametrize("clock_s", [0, -3600, 86_400])
def test_a_flood_of_addresses_pushes_no_track_out(clock_s):
    flood = fly(200, start_s=START_S + clock_s + 50, interval_s=0.1, at=(10, 10, 900))
    flood["address"] = 0x100000 + np.arange(len(flood))
    forecaster, live = Forecaster("dead-reckoning", max_aircraft=50), fly()
    assert forecaster.update(np.concatenate([live[:100], flood, live[100:]])).to_json() == forecast(live).to_json()
    assert forecaster.aircraft <= 50
    assert forecaster.dropped["too_many_aircraft"] > 0.9 * len(flood)


def test_eviction_makes_room_and_changes_no_forecast():
    flights = merged(*(fly(150, address=n, start_s=START_S + 20 * n, interval_s=5) for n in range(200)))
    forecaster = Forecaster("dead-reckoning", max_aircraft=20)
    assert forecaster.update(flights).to_json() == forecast(flights).to_json()
    assert not forecaster.dropped


@pytest.mark.parametrize("at", [(89.9, 0, 3000), (-89.9, 90, 3000), (-30, 179.7, 3000), (0.2, -0.2, 3000)], ids=str)
@pytest.mark.parametrize("course_deg", [0, 100, 180])
def test_poles_and_the_date_line_break_no_track(heard, at, course_deg):
    trails, dropped = tracked(heard(fly(at=at, course_deg=course_deg)))
    assert np.isfinite(trails["samples"][-1, :, Column.LAT]).all() and trails["sound"].all()
    assert dropped.total() <= 1


def test_the_selected_altitude_is_a_pressure_altitude_for_models_and_as_set_for_messages():
    states = fly(40, selected_alt_m=8000 * FOOT_M, qnh_hpa=980)
    targets = from_frames(
        Counter(), states["time_ms"] / 1000, target_frames(states["address"], states["selected_alt_m"])
    )
    for reports in (states, merged(as_frames(states), rewritten(targets, 52, 9, 226))):
        trail = tracked(reports)[0][-1]
        assert (trail["selected_alt_m"], trail["qnh_hpa"]) == pytest.approx((8000 * FOOT_M, 980))
        assert trail["samples"][-1, Column.SELECTED_ALT_M] == pytest.approx(8920 * FOOT_M, abs=2)


def test_squawk_and_category_are_read():
    states = fly(40, squawk=b"7700", category=b"A3", callsign=b"FIN7PW")
    names = from_frames(Counter(), states["time_ms"] / 1000, callsign_frames(states["address"], states["callsign"]))
    squawks = rewritten(names, 32, 24, 0xE12AAA)  # type code 28, subtype 1, a general emergency, 7700
    for reports in (states, merged(as_frames(states), names, squawks)):
        assert tracked(reports)[0][["callsign", "squawk", "category"]][-1].tolist() == (b"FIN7PW", b"7700", b"A3")


@pytest.mark.parametrize(
    "name", ["tracks/paris.parquet", "tracks/world.parquet", "formats/helsinki_20260106_081303.beast.gz"]
)
def test_a_cold_start_gives_the_same_anchors_on_real_traffic(shared, name):
    reports = np.concatenate(list(geoatf.read(shared / "data" / name)))
    reports = reports[reports["address"] % (8 if "world" in name else 1) == 0]
    cut_ms = np.percentile(reports["time_ms"], 30)
    whole, rebuilt = (tracked(part)[0] for part in (reports, reports[reports["time_ms"] > cut_ms]))
    whole, rebuilt = (trails[trails["time_ms"] > cut_ms + 1000 * REBUILD_S] for trails in (whole, rebuilt))
    assert len(whole) > 100 and rebuilt[["time_ms", "address"]].tolist() == whole[["time_ms", "address"]].tolist()
