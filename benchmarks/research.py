"""The researchers' interfaces on a small and a large input.

python -m benchmarks.research [--aircraft 5000] [--duration-s 600]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib import pyplot

import geoatf
from benchmarks.table import best_cpu_s, cpu_s
from geoatf.ingest import lines
from geoatf.writers import forecast_writer
from geoatf_lab.tables import markdown

FORMATS = ("jsonl", "jsonl.zst", "jsonl.gz", "parquet", "csv", "geojson")


def record(path, aircraft, duration_s):
    with path.open("wb") as file:
        file.writelines(map(lines.encode, geoatf.simulate(aircraft, duration_s, batch_s=10)))
    return path


def command(name, *args, cores=None):
    """Wall seconds, CPU seconds and peak MB. `time` starts it, since a child of this process would count its memory."""
    pinned = ["taskset", "-c", ",".join(map(str, cores))] if cores else []
    timed = [*pinned, "/usr/bin/time", "-f", "%e %U %S %M", Path(sys.executable).with_name(name), *args]
    done = subprocess.run(list(map(str, timed)), check=True, capture_output=True, text=True)
    wall_s, user_s, system_s, peak_kb = map(float, done.stderr.splitlines()[-1].split())
    return wall_s, user_s + system_s, peak_kb / 1000


def writing(recording, folder):
    forecaster = geoatf.Forecaster()
    batches = [forecaster.update(reports) for reports in geoatf.read(recording)]
    count = sum(map(len, batches))

    def write(path):
        with forecast_writer(path) as writer:
            for forecasts in batches:
                writer.write(forecasts)

    for path in (folder / f"out.{suffix}" for suffix in FORMATS):
        spent_s = best_cpu_s(write, path)
        yield f"-o {path.name}: µs, bytes a forecast", f"{1e6 * spent_s / count:.1f}, {path.stat().st_size / count:.0f}"
    yield "Forecasts", f"{count:,}"


def interfaces(recording, folder):
    states = geoatf.positions(recording).to_pandas()
    points = geoatf.forecast(states)
    yield "Positions", f"{len(states):,}"
    for name, work in {
        "read(DataFrame)": lambda: list(geoatf.read(states)),
        "forecast(DataFrame)": lambda: geoatf.forecast(states),
        "forecast(DataFrame, truth=True)": lambda: geoatf.forecast(states, truth=True),
        "positions(frames)": lambda: geoatf.positions(recording),
        "plot(points), to PNG": lambda: geoatf.plot(points).savefig(folder / "flight.png"),
    }.items():
        yield f"{name}: CPU-s", f"{cpu_s(work):.2f}"
    pyplot.close("all")
    for name, args in {
        "forecast": ("geoatf", "forecast", recording, "-o", folder / "out.jsonl"),
        "forecast to Parquet": ("geoatf", "forecast", recording, "-o", folder / "out.parquet"),
        "tracks": ("geoatf", "tracks", recording, "-o", folder / "tracks.parquet"),
        "evaluate": ("geoatf-lab", "evaluate", recording),
        "evaluate --forecasts": ("geoatf-lab", "evaluate", recording, "--forecasts", folder / "out.parquet"),
    }.items():
        yield f"The command {name}: CPU-s, MB", "{1:.1f}, {2:.0f}".format(*command(*args))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aircraft", type=int, default=1000)
    parser.add_argument("--duration-s", type=int, default=600)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        small = record(folder / "small", 17, 600)
        large = record(folder / "large", options.aircraft, options.duration_s)
        columns = [dict([*writing(each, folder), *interfaces(each, folder)]) for each in (small, large)]
        rows = [[name, *(each[name] for each in columns)] for name in columns[0]]
        print(markdown({"What": "", "Small": "", "Large": ""}, rows))
