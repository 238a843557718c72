"""Other sites on the same topic, far from the simulator's first airport, each with something wrong."""

import numpy as np

from geoatf.simulator import Traffic
from geoatf.simulator.broadcast import broadcast

FAR_ADDRESSES = 0x100000  # each site's addresses lie so much below the last one's, and all below the simulator's


class _Site(Traffic):
    def __init__(self, aircraft, number, spoofed):
        super().__init__(aircraft, seed=number)
        self._number, self._spoofed = number, spoofed

    def address(self, place, time_s):
        return super().address(place, time_s) - self._number * FAR_ADDRESSES

    def position(self, place, time_s):
        points = super().position(place, time_s)
        if self._spoofed:  # held on one point for four minutes in every six
            points[time_s % 360 > 120, :2] = 55.6, 12.6
        points[:, 1] = (points[:, 1] + 20 + 35 * self._number + 180) % 360 - 180
        return points


def site(number, start_s, duration_s=None, *, aircraft=12, batch_s=10, spoofed=False, loss=0.6):
    """Batches of frames from site 1 to 8, which is at least 3,000 km away."""
    traffic = _Site(aircraft, number, spoofed)
    return broadcast(traffic, aircraft, duration_s, seed=number, start_s=start_s, batch_s=batch_s, loss=loss)


def is_local(address):
    return address >= 0xD00000


def uploads_late(address):
    return address >> 20 == 0xD - 5


def beside(batches, start_s, batch_s, aircraft=12):
    """Each of the local batches, followed by what arrives from the other sites meanwhile.

    The sites: a clock three hours slow; one two hours fast; a replay at ten times that overtakes the local time; a
    backlog of 20 minutes, every 20 minutes; spoofed aircraft; and now and then five minutes of a track an hour old.
    """
    options = {"aircraft": aircraft, "batch_s": batch_s}
    steady = [
        site(1, start_s - 3 * 3600, **options),
        site(2, start_s + 2 * 3600, **options),
        site(3, start_s - 3000, aircraft=max(aircraft // 6, 1), batch_s=10 * batch_s),
        site(4, start_s, spoofed=True, **options),
    ]
    backlog, buffered = site(5, start_s - 600, **options), []
    buffered += [next(backlog) for _ in range(600 // batch_s)]
    for number, batch in enumerate(batches):
        others = [next(source) for source in steady]
        buffered.append(next(backlog))
        if len(buffered) * batch_s >= 1200:
            others, buffered = others + buffered, []
        if number * batch_s % 420 < batch_s:
            others += site(6, start_s + number * batch_s - 3600, 300, aircraft=1, batch_s=300)
        yield np.concatenate([batch, *others])
