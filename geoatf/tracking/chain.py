"""A chain: consecutive fixes that one aircraft could have flown."""

from array import array
from math import dist, nan

from geoatf.geodesy import sphere_xyz_m
from geoatf.tracking.decode import Point
from geoatf.tracking.trails import TRAIL_SAMPLES, Column

_CONFIRMING_FIXES = 3  # one pair of frames can decode to anywhere; three fixes span over 15 s and share no frame
_FASTEST_MPS = 700.0  # Mach 2
_STEEPEST_MPS = 100.0
_HARDEST_TURN_MPS2 = 10.0  # a bank of 45 degrees
_HARDEST_PULL_MPS2 = 1.5  # held for the whole time between samples
_POSITION_SLACK_M = 500.0
_ALTITUDE_SLACK_M = 150.0
_TIMING_SLACK_S = 6.0  # aggregated feeds misdate fixes by this much
_SHORTEST_BASE_S = 5.0  # closer fixes give no usable velocity
_WIDTH = len(Column)
_NO_SAMPLES = array("d", [nan]) * (TRAIL_SAMPLES * _WIDTH)


def altitudes_agree(alt_m: float, earlier_alt_m: float, since_s: float) -> bool:
    """False only where both are known and no aircraft could climb from one to the other."""
    return not abs(alt_m - earlier_alt_m) > _ALTITUDE_SLACK_M + _STEEPEST_MPS * since_s


class Chain:
    __slots__ = ("_base_s", "_climb_m", "_xyz_before_m", "_xyz_m", "first_s", "fixes", "point", "samples", "time_s")

    def __init__(self, time_s: float, point: Point) -> None:
        self.first_s = self.time_s = time_s
        self.point = point
        self.fixes = 1
        self.samples = _NO_SAMPLES[:]
        self._xyz_m = self._xyz_before_m = sphere_xyz_m(point[0], point[1])
        self._base_s = self._climb_m = 0.0

    @property
    def confirmed(self) -> bool:
        return self.fixes >= _CONFIRMING_FIXES

    def extend(self, time_s: float, point: Point, leeway: float = 1.0) -> bool:
        """Take the fix if the aircraft could have got there, with this share of the hardest manoeuvre."""
        since_s, base_s = time_s - self.time_s, self._base_s
        xyz_m, climb_m = sphere_xyz_m(point[0], point[1]), point[2] - self.point[2]
        if base_s < _SHORTEST_BASE_S:
            reach_m = _FASTEST_MPS * (since_s + _TIMING_SLACK_S / 2)
            possible = dist(xyz_m, self._xyz_m) <= reach_m and altitudes_agree(point[2], self.point[2], since_s)
        else:
            (x, y, z), (x0, y0, z0), onward = self._xyz_m, self._xyz_before_m, since_s / base_s
            miss_m = dist(xyz_m, (x + (x - x0) * onward, y + (y - y0) * onward, z + (z - z0) * onward))
            bend_s2 = since_s * (since_s + base_s) / 2
            timing_m = _TIMING_SLACK_S * dist(self._xyz_m, self._xyz_before_m) / base_s
            possible = (
                miss_m <= _POSITION_SLACK_M + leeway * (timing_m + _HARDEST_TURN_MPS2 * bend_s2)
                and abs(climb_m - self._climb_m * onward) <= _ALTITUDE_SLACK_M + _HARDEST_PULL_MPS2 * bend_s2
            )
        if possible:
            self._xyz_before_m, self._base_s, self._climb_m = self._xyz_m, since_s, climb_m
            self._xyz_m, self.time_s, self.point = xyz_m, time_s, point
            self.fixes += 1
        return possible

    def sample(self, reported: tuple[float, ...]) -> None:
        """Keep the newest fix as a sample, with the values of `Column` from SPEED_MPS on."""
        del self.samples[:_WIDTH]
        self.samples.fromlist([self.time_s, *self.point, *reported])
