"""CPU time of sifting frames and of tracking, on simulated traffic: `python -m benchmarks.tracking [AIRCRAFT ...]`."""

import sys
import time
from collections import Counter

import numpy as np

from geoatf.frames import from_frames
from geoatf.simulator import simulate
from geoatf.tracking.tracker import Tracker

WARM_S, TIMED_S = 20, 30
BATCH = 10_000


def measure(aircraft: int) -> None:
    tracker, sift_s, track_s, anchors = Tracker(Counter(), 100_000), 0.0, 0.0, 0
    for second, heard in enumerate(simulate(aircraft, WARM_S + TIMED_S, loss=0)):
        for first in range(0, len(heard), BATCH):
            batch = heard[first : first + BATCH]
            time_s, frames = batch["time_ms"] / 1000, np.ascontiguousarray(batch["frame"])
            began_s = time.process_time()
            reports = from_frames(Counter(), time_s, frames)
            sifted_s = time.process_time()
            trails = tracker.track(reports)
            if second >= WARM_S:
                sift_s, track_s = sift_s + sifted_s - began_s, track_s + time.process_time() - sifted_s
                anchors += len(trails)
    began_s = time.process_time()
    for row in range(1000):
        tracker.track(reports[row % len(reports) :][:1])
    call_us = 1000 * (time.process_time() - began_s)
    print(
        f"{aircraft:,} aircraft, µs a forecast: sifting {1e6 * sift_s / anchors:.1f}, "
        f"tracking {1e6 * track_s / anchors:.1f}. A call with one report: {call_us:.1f} µs."
    )


if __name__ == "__main__":
    for count in sys.argv[1:] or (500, 20_000):
        measure(int(count))
