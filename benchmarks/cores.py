"""`geoatf forecast` on one core and on two.

python -m benchmarks.cores RECORDING [--hours 24]

A short recording of state vectors is repeated under other addresses, in a Parquet file for each hour.
"""

import argparse
import filecmp
import math
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.research import command, record
from benchmarks.table import HEAD, row

_HOUR_S = 3600
_FRAMES = 5000, 600  # aircraft and seconds


def _write_hours(recording, hours, folder):
    states = pd.read_parquet(recording).sort_values("time")
    aircraft, addresses = pd.factorize(states["icao24"])
    laps = math.floor(_HOUR_S / np.ptp(states["time"]))

    def lap(number):
        names = np.array([f"{0x100000 + number * len(addresses) + each:06x}" for each in range(len(addresses))])
        return states.assign(time=states["time"] + number * _HOUR_S / laps, icao24=names[aircraft])

    paths = [folder / f"{hour:03}.parquet" for hour in range(hours)]
    for hour, path in enumerate(paths):
        pd.concat(map(lap, range(hour * laps, (hour + 1) * laps))).to_parquet(path, index=False)
    return paths


def _compare(what, files, outputs):
    cores = sorted(os.sched_getaffinity(0))
    (one_s, _, one_mb), (two_s, _, two_mb) = (
        command("geoatf", "forecast", *files, "-o", output, cores=cores[:count])
        for count, output in enumerate(outputs, 1)
    )
    row(f"{what}, seconds on one core", one_s, "two cores", two_s)
    row("Its peak memory, MB", one_mb, "two cores", two_mb)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recording", type=Path, help="Parquet with OpenSky's columns, of an hour at most")
    parser.add_argument("--hours", type=int, default=24)
    options = parser.parse_args()
    print(HEAD)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        hours, outputs = (
            _write_hours(options.recording, options.hours, folder),
            [folder / "1.parquet", folder / "2.parquet"],
        )
        for what, file in {"Frames": record(folder / "frames", *_FRAMES), "An hour": hours[0]}.items():
            _compare(f"{what} to Parquet", [file], outputs)
            assert filecmp.cmp(*outputs, shallow=False)
        _compare(f"{options.hours} hours to JSON that is thrown away", hours, [os.devnull] * 2)
