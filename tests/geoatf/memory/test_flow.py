import numpy as np
import pytest

from geoatf import Forecaster, GeoATFError
from geoatf.memory import layout
from geoatf.memory.flow import FlowMemory
from geoatf.tracking.trails import samples
from geoatf.tracking.windows import resample
from tests.support.tracks import START_S, distance_m, fly, merged


def trails_of(*flights):
    return Forecaster("dead-reckoning").track(merged(*flights))


def observe(memory, trails):
    return memory.observe(samples(trails), trails["sound"], trails["ready"], resample(trails))


def small(**options):
    return FlowMemory(**{"blocks": 1000, "places": 1 << 12} | options)


def found(passes):
    return passes["age_s"] > 0


@pytest.mark.parametrize(
    ("at", "course_deg"), [((48, 2, 3000), 90), ((10, 179.9, 3000), 80), ((-89.7, 0, 3000), 90), ((0, 0, 3000), 359.9)]
)
def test_a_pass_shows_the_turn_that_the_aircraft_before_made(at, course_deg):
    route = {"at": at, "course_deg": course_deg, "speed_mps": 100, "turn_s": 200}
    follower = trails_of(fly(100, address=2, start_s=START_S + 1000, **route))
    memory = small()
    observe(memory, trails_of(fly(500, address=1, **route)))
    passes = observe(memory, follower)
    assert found(passes).sum(1).tolist() == [1] * len(passes)
    to_turn_s = START_S + 1200 - follower["time_ms"][-1] / 1000
    radius_m = 100 / np.deg2rad(3)
    end_m = radius_m + 100 * (240 - to_turn_s - 30), 100 * to_turn_s + radius_m, 0
    np.testing.assert_allclose(passes["points_m"][-1, 0, -1], end_m, atol=60)
    np.testing.assert_allclose(passes[["age_s", "known_steps", "pace"]][-1, 0].item(), (1000, 16, 1), atol=0.1)


@pytest.mark.parametrize("other", [{"course_deg": 270, "at": (48, 2.8, 9000)}, {"at": (48.5, 2, 9000)}], ids=str)
def test_traffic_that_goes_another_way_or_elsewhere_is_no_pass(other):
    memory = small()
    observe(memory, trails_of(fly(address=1, **other)))
    assert not found(observe(memory, trails_of(fly(address=2, start_s=START_S + 1000)))).any()


def test_a_search_sees_nothing_later_than_its_own_time():
    leader, follower = fly(600, address=1, turn_s=300), trails_of(fly(200, address=2, start_s=START_S + 60))
    knows_all, knows_the_past = small(), small()
    knows_all.remember(samples(trails_of(leader)))
    knows_the_past.remember(samples(trails_of(leader[leader["time_ms"] < follower["time_ms"][-1]])))
    passes = observe(knows_all, follower)
    assert found(passes)[-1].sum() == 1
    assert passes["known_steps"][-1, 0] <= 4
    np.testing.assert_array_equal(passes[-1], observe(knows_the_past, follower)[-1])


def test_samples_count_once_however_they_arrive():
    leader, follower = samples(trails_of(fly(900, address=1))), trails_of(fly(address=2, start_s=START_S + 1000))
    once, often = small(), small()
    once.remember(leader)
    for part in (leader[50:55], leader[:30], leader[55:], leader[20:], leader):
        often.remember(part)
    np.testing.assert_array_equal(observe(often, follower), observe(once, follower))


def test_a_full_memory_keeps_the_latest_passes():
    memory = small(blocks=40)
    passes = observe(memory, trails_of(*(fly(address=n, start_s=START_S + 500 * n, interval_s=5) for n in range(60))))
    assert found(passes)[-2].all()
    np.testing.assert_allclose(passes["age_s"][-2, :8], 500 * np.arange(1, 9), atol=1)  # it has room for about 18


def test_passes_older_than_the_limit_are_not_found():
    flights = trails_of(*(fly(address=n, start_s=START_S + 500 * n, interval_s=5) for n in range(6)))
    assert found(observe(small(max_age_s=1200), flights))[-2].sum() == 2


def test_passes_are_found_after_later_traffic_has_filled_their_place():
    memory = small()
    observe(memory, trails_of(*(fly(address=n, start_s=START_S + 86_400 + 60 * n, interval_s=5) for n in range(40))))
    observe(memory, trails_of(fly(address=100)))
    assert found(observe(memory, trails_of(fly(address=101, start_s=START_S + 500))))[5].sum() == 1


DAY_S = 86_400


def test_a_quiet_route_is_remembered_for_months_while_a_busy_one_fills_memory_many_times_over():
    memory, quiet = small(blocks=200), {"at": (30, 20, 9000), "interval_s": 5}
    observe(memory, trails_of(fly(address=1, **quiet)))
    busy = samples(trails_of(fly(address=2, interval_s=5)))
    for _ in range(1000):
        busy["time_ms"] += 3_000_000
        memory.remember(busy)
    passes = observe(memory, trails_of(fly(address=3, start_s=START_S + 100 * DAY_S, **quiet)))
    assert passes["age_s"][5, 0] == pytest.approx(100 * DAY_S)
    assert passes["known_steps"][5, 0] == 16


def test_yesterdays_flight_of_the_same_callsign_comes_first_even_in_a_busy_place():
    flights = [fly(address=n, start_s=START_S + 1400 * n, interval_s=5) for n in range(1, 62)]
    for number, flight in enumerate(flights):
        flight["callsign"] = b"DAILY1" if number in (0, 60) else b"X%d" % number
    last = observe(small(), trails_of(*flights))[-5]
    assert last["same_callsign"].tolist() == [True] + [False] * 11


def test_a_track_that_is_not_sound_teaches_nothing():
    memory, leader = small(), trails_of(fly(address=1))
    leader["sound"] = False
    observe(memory, leader)
    assert not found(observe(memory, trails_of(fly(address=2, start_s=START_S + 1000)))).any()


def test_far_traffic_with_any_clock_changes_no_pass():
    rng = np.random.default_rng(0)
    near = [fly(address=n, start_s=START_S + 300 * n, interval_s=5) for n in range(1, 9)]
    alone, crowded = small(), small(blocks=20_000, places=1 << 16)
    for flight in near:
        for address in rng.integers(100, 1 << 24, 20):
            at, start_s = (rng.uniform(-60, 30), rng.uniform(-180, 180), 9000), START_S + rng.uniform(-1e7, 1e7)
            observe(crowded, trails_of(fly(address=address, at=at, start_s=start_s, interval_s=5)))
        np.testing.assert_array_equal(observe(crowded, trails_of(flight)), observe(alone, trails_of(flight)))


def test_a_memory_file_gives_a_new_forecaster_the_forecasts_of_one_that_never_stopped(tmp_path):
    earlier = merged(*(fly(900, address=n, start_s=START_S + 300 * n, turn_s=400, interval_s=2) for n in range(1, 9)))
    later = fly(600, address=9, start_s=START_S + 30 * DAY_S, turn_s=400, interval_s=2)
    unbroken = Forecaster(memory=tmp_path / "memory")
    unbroken.update(earlier)
    unbroken.save_memory()
    restarted, expected, forgetful = (
        each.update(later) for each in (Forecaster(memory=tmp_path / "memory"), unbroken, Forecaster())
    )
    assert distance_m(restarted.path, expected.path).max() < 20
    assert distance_m(forgetful.path, expected.path).max() > 5000
    np.testing.assert_allclose(restarted.bound90, expected.bound90, rtol=0.1)


@pytest.mark.parametrize("content", [b"", b"lat,lon\n1,2\n"])
def test_another_file_is_refused_as_memory_and_left_alone(tmp_path, content):
    (tmp_path / "notes").write_bytes(content)
    with pytest.raises(GeoATFError, match="not a memory file"):
        Forecaster(memory=tmp_path / "notes")
    assert (tmp_path / "notes").read_bytes() == content


def test_it_stays_under_700_mb():
    assert FlowMemory().size_bytes < 700e6


def test_a_memory_that_has_wrapped_gives_only_passes_that_were_flown():
    rng, memory = np.random.default_rng(0), small(blocks=30)
    for n in range(1, 120):
        at = (48, 2, 9000) if n % 2 else (-33, 151, 9000)
        flight = fly(rng.integers(20, 400), address=n, at=at, start_s=START_S + 500 * n, interval_s=5)
        passes = observe(memory, trails_of(flight))
        assert (passes["known_steps"] >= 0).all()
        abeam = passes[
            found(passes) & (np.abs(passes["points_m"][..., layout.ABEAM, 1]) < 10) & (passes["known_steps"] > 1)
        ]
        assert (np.abs((abeam["age_s"] + 500) % 1000 - 500) < 80).all()  # each place is flown every 1,000 s


def test_a_far_aircraft_with_the_same_address_and_times_takes_no_pass_away():
    memory = small()
    observe(memory, trails_of(fly(address=1, at=(-33, 151, 9000))))
    observe(memory, trails_of(fly(address=1)))
    assert found(observe(memory, trails_of(fly(address=2, start_s=START_S + 1000))))[5].sum() == 1


def test_a_recording_that_is_run_again_is_kept_once_and_finds_its_passes_again():
    memory = small()
    trails = trails_of(*(fly(address=n % 3, start_s=START_S + 600 * n, interval_s=5) for n in range(80)))
    first, again = observe(memory, trails), observe(memory, trails)
    assert sum(map(len, memory.contents())) == trails["sound"].sum()
    assert found(again).sum() > 0.98 * found(first).sum()


def test_a_damaged_memory_file_is_refused(tmp_path):
    forecaster = Forecaster(memory=tmp_path / "memory")
    forecaster.update(fly(3000))
    forecaster.save_memory()
    content = bytearray((tmp_path / "memory").read_bytes())
    content[300] ^= 1
    (tmp_path / "memory").write_bytes(content)
    with pytest.raises(GeoATFError, match="damaged"):
        Forecaster(memory=tmp_path / "memory")
