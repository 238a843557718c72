"""Checks the straight-line geometry against BlueSky's state-based conflict detection.

python -m benchmarks.bluesky_geometry PYTHON   # of an environment that has bluesky-simulator
"""

import json
import subprocess
import sys
import tempfile

import numpy as np

from geoatf.conflicts.monitor import Monitor
from geoatf.conflicts.paths import WANDER_M
from geoatf.conflicts.rules import Rules
from geoatf.units import FOOT_M, NAUTICAL_MILE_M
from tests.support.flights import T0, Flight

AIRCRAFT = 400
RADIUS_M, HALF_HEIGHT_M, LOOK_AHEAD_S = 5 * NAUTICAL_MILE_M, 1000 * FOOT_M - WANDER_M, 240

THEIRS = """
import json, sys, types
import numpy as np
from bluesky.traffic.asas.statebased import StateBased
states, limits = json.load(sys.stdin)
traffic = types.SimpleNamespace(ntraf=len(states["id"]), **{name: np.array(each) for name, each in states.items()})
pairs, *_, loss_s = StateBased.detect(None, traffic, traffic, *(np.full(traffic.ntraf, each) for each in limits))
print(json.dumps([[a, b, max(t, 0)] for (a, b), t in zip(pairs, loss_s) if a < b]))
"""
FIELDS = {"id": "icao24", "lat": "lat", "lon": "lon", "alt": "alt_m"}
FIELDS |= {"gs": "speed_mps", "trk": "track_deg", "vs": "vertical_rate_mps"}


def theirs(python, forecasts, scale=1.0):
    states = {name: [getattr(forecast, field) for forecast in forecasts] for name, field in FIELDS.items()}
    question = json.dumps([states, [RADIUS_M * scale, HALF_HEIGHT_M, LOOK_AHEAD_S]])
    with tempfile.TemporaryDirectory() as folder:
        answer = subprocess.check_output([python, "-c", THEIRS], input=question, text=True, cwd=folder)
    return {(a, b): loss_s for a, b, loss_s in json.loads(answer.splitlines()[-1])}


def main(python):
    rng = np.random.default_rng(0)
    # Track, feet, knots, time, east and north. BlueSky's Earth is flat, which is nearest the truth at the equator.
    low, high = [0, 24_000, 200, 0, -40, -40], [360, 30_000, 550, 0, 40, 40]
    climbs_fpm = rng.choice([-1, 1], AIRCRAFT) * rng.uniform(400, 2500, AIRCRAFT)
    forecasts = [
        Flight(f"{k:06x}", *rng.uniform(low, high), fpm, origin=(0, -30), bounds=(0, 0, 0)).forecast(0.0)
        for k, fpm in enumerate(climbs_fpm)
    ]
    alerts = Monitor(Rules(collision=False), most_alerts=AIRCRAFT).update(forecasts)
    ours = {alert.aircraft: alert.loss_time - T0 for alert in alerts}
    same, narrower, wider = (theirs(python, forecasts, scale) for scale in (1.0, 0.99, 1.01))
    off_s = np.abs([ours[pair] - same[pair] for pair in ours.keys() & same.keys()])
    print(f"conflicts: {len(ours)} ours, {len(same)} BlueSky's, {len(off_s)} in common")
    print(f"time of loss: {np.median(off_s):.2f} s apart at the median, {np.quantile(off_s, 0.99):.2f} s at 99%")
    print(
        f"differences that 1% of the radius does not explain: {len((narrower.keys() - ours) | (ours - wider.keys()))}"
    )


if __name__ == "__main__":
    main(sys.argv[1])
