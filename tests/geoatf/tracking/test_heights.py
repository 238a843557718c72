"""Aircraft that give a GNSS height and no pressure altitude."""

import numpy as np
import pytest

from geoatf.reports import Kind
from geoatf.tracking.trails import Column
from tests.support.tracks import START_S, as_frames, fly, merged, rewritten, tracked

DRONE, EXCESS_M = 0xF00D, 228.6  # 750 ft


def drone(frames):
    states = fly(200, at=(60, 24, 400), speed_mps=20, address=DRONE, category=b"B6")
    if frames:
        return as_frames(states, type_code=20)
    states["gnss_alt_m"], states["alt_m"] = states["alt_m"], np.nan
    return states


def neighbour(frames, at, start_s=START_S - 20, excess_m=EXCESS_M, address=0xF001):
    states = fly(200, at=at, speed_mps=60, start_s=start_s, address=address, gnss_alt_m=at[2] + excess_m)
    if not frames:
        return states
    reports = as_frames(states)
    velocity = reports["kind"] == Kind.VELOCITY
    return merged(reports[~velocity], rewritten(reports[velocity], 80, 8, round(excess_m / 7.62) + 1))


def drones(*streams):
    trails, _ = tracked(merged(*streams))
    return trails[trails["address"] == DRONE]


@pytest.mark.parametrize("frames", [False, True], ids=["states", "frames"])
class TestGnssOnly:
    def test_alone_it_is_marked_and_its_altitude_is_unsure(self, frames):
        trails = drones(drone(frames))
        assert len(trails) >= 13 and trails["alt_from_gnss"].all() and not trails["sound"].any()
        assert (trails["alt_sigma_m"] > 120).all()
        np.testing.assert_allclose([trails["samples"][:, -1, Column.ALT_M], trails["gnss_alt_m"]], 400, atol=4)

    def test_the_nearest_neighbour_counts_most_and_changes_no_anchor(self, frames):
        high = neighbour(frames, (60.9, 23.5, 10_000), excess_m=600, address=0xF002)
        trails = drones(drone(frames), neighbour(frames, (60.1, 24.1, 700)), high)
        np.testing.assert_allclose(trails["samples"][:, -1, Column.ALT_M], 400 - EXCESS_M, atol=5)
        assert (trails["alt_sigma_m"] < 70).all()
        assert trails["time_ms"].tolist() == drones(drone(frames))["time_ms"].tolist()

    @pytest.mark.parametrize(("at", "start_s"), [((63, 24, 700), 0), ((60, 54, 700), 0), ((60, 24, 700), -7200)])
    def test_traffic_that_is_far_in_space_or_time_changes_nothing(self, frames, at, start_s):
        trails, alone = drones(drone(frames), neighbour(frames, at, START_S + start_s)), drones(drone(frames))
        for name in ("samples", "alt_sigma_m"):
            np.testing.assert_array_equal(trails[name], alone[name])

    def test_a_first_neighbour_does_not_look_like_a_descent(self, frames):
        trails = drones(drone(frames), neighbour(frames, (60.1, 24.1, 700), START_S + 100))
        alt_m = trails["samples"][..., Column.ALT_M]
        assert np.ptp(alt_m[:, -1]) > 200 and (np.nanmax(alt_m, 1) - np.nanmin(alt_m, 1)).max() < 1


def test_an_aircraft_that_loses_its_pressure_altitude_keeps_its_track_and_its_level():
    states = fly(at=(60, 24, 3000), gnss_alt_m=3000 + EXCESS_M)
    states["alt_m"][5::7] = states["alt_m"][400:] = np.nan
    trails, _ = tracked(states)
    assert (trails["alt_from_gnss"] == (trails["time_ms"] > (START_S + 200) * 1000)).all() and trails["alt_from_gnss"][
        -1
    ]
    np.testing.assert_allclose(trails["samples"][-1, :, Column.ALT_M], 3000, atol=1)


@pytest.mark.parametrize(
    ("qnh_hpa", "alt_m", "offset_m"), [(980, 700, 280.6), (1030, 700, -138.5), (1013.6, 700, 0), (980, 5000, 0)]
)
def test_a_low_neighbours_altimeter_setting_stands_in_for_its_gnss_height(qnh_hpa, alt_m, offset_m):
    trails = drones(drone(False), fly(200, at=(60.1, 24.1, alt_m), speed_mps=60, start_s=START_S - 20, qnh_hpa=qnh_hpa))
    np.testing.assert_allclose(trails["samples"][:, -1, Column.ALT_M], 400 + offset_m, atol=1)
    assert (trails["alt_sigma_m"] > 60).all() and ((trails["alt_sigma_m"] < 100) == bool(offset_m)).all()
