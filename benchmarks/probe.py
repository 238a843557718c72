"""Times whichever GeoATF the interpreter has, through its public API alone. `benchmarks.offline` runs it.

python probe.py FOLDER MODEL
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import geoatf

folder, model = Path(sys.argv[1]), sys.argv[2]
forecaster = geoatf.Forecaster(model, device="cpu")
for lap in sorted(folder.glob("lap-*.npy")):
    forecaster.remember(np.load(lap))
for reports in geoatf.read(folder / "histories.jsonl"):
    forecaster.track(reports)
for reports in geoatf.read(folder / "before.csv"):
    forecaster.update(reports).to_json()

spent_s, forecasts = dict.fromkeys(("read", "track", "predict", "write"), 0.0), 0


def timed(stage, function, *arguments):
    started_s = time.process_time()
    result = function(*arguments)
    spent_s[stage] += time.process_time() - started_s
    return result


batches = timed("read", geoatf.read, folder / "frames.csv")
with (folder / "out.jsonl").open("wb") as out:
    while (reports := timed("read", next, batches, None)) is not None:
        batch = timed("predict", forecaster.predict, timed("track", forecaster.track, reports))
        timed("write", lambda batch: out.write(b"\n".join([*batch.to_json(), b""])), batch)
        forecasts += len(batch)

single_s = []
for reports in geoatf.read(folder / "after.csv"):
    for row in range(len(reports) if len(single_s) < 200 else 0):
        started_s = time.perf_counter()
        if forecaster.update(reports[row : row + 1]).to_json():
            single_s.append(time.perf_counter() - started_s)
print(json.dumps({"spent_s": spent_s, "forecasts": forecasts, "single_s": statistics.median(single_s)}))
