"""Do zone warnings come true? python -m benchmarks.zones FORECASTS.jsonl[@FROM_S]...

Circles of 2 NM are put on places that aircraft flew near. The truth is whether the aircraft's later anchors enter.
"""

import json
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from geoatf.conflicts.zones import ZoneMonitor, read_zones
from geoatf.messages import Forecast, ZoneEvent, decode_forecast

ZONES, BANDS = 40, (0.15, 0.3, 0.5, 0.7, 0.9, 1.001)


def circles(forecasts: list[Forecast]) -> str:
    random, features = np.random.default_rng(0), []
    for near in (forecasts[row] for row in random.choice(len(forecasts), ZONES)):
        centre = [near.lon + random.normal(0, 0.04), near.lat + random.normal(0, 0.03)]
        heights = {"floor_m": near.alt_m - 450, "ceiling_m": near.alt_m + 450, "reference": "standard"}
        geometry = {"type": "Point", "coordinates": centre}
        features.append({"type": "Feature", "geometry": geometry, "properties": {"radius_nm": 2, **heights}})
    return json.dumps({"type": "FeatureCollection", "features": features})


def score(events: list[ZoneEvent], forecasts: list[Forecast]) -> str:
    times_s, visits, entries_s = defaultdict(list), defaultdict(list), defaultdict(set)
    for forecast in forecasts:
        times_s[forecast.icao24].append(forecast.time)
    for event in events:
        visits[event.id].append(event)
        if event.status == "inside":
            entries_s[event.icao24, event.zone].add(event.entry_time)

    def followed(icao24: str, from_s: float, span_s: float) -> bool:
        return sum(from_s <= at_s <= from_s + span_s for at_s in times_s[icao24]) >= span_s / 15 - 1

    warnings = [e for e in events if e.status == "approaching" and e.state != "end" and followed(e.icao24, e.time, 240)]
    said = np.array([each.probability for each in warnings])
    came = np.array([any(0 < at_s - e.time <= 240 for at_s in entries_s[e.icao24, e.zone]) for e in warnings])
    bands = [rows for band in range(1, len(BANDS)) if (rows := np.digitize(said, BANDS) == band).any()]
    entered = [life for life in visits.values() if life[-1].status == "inside"]
    recalls = [
        np.mean([life[-1].entry_time - life[0].time >= lead_s for life in judged])
        for lead_s in (60, 120)
        for judged in [[life for life in entered if followed(life[0].icao24, life[-1].entry_time - 150, 150)]]
    ]
    in_vain = sum(life[-1].reason == "turned_away" for life in visits.values())
    return (
        f"{len(entered)} entries, {recalls[0]:.0%} / {recalls[1]:.0%} warned of 60 / 120 s ahead, {in_vain} in vain; "
        + "said -> came true: "
        + ", ".join(f"{said[rows].mean():.2f} -> {came[rows].mean():.2f} ({rows.sum()})" for rows in bands)
    )


def main() -> None:
    for name, _, from_s in (argument.partition("@") for argument in sys.argv[1:]):
        path = Path(name)
        decoded = (decode_forecast(line, Counter()) for line in path.read_bytes().splitlines())
        tested = (each for each in decoded if each and each.time >= float(from_s or 0))
        forecasts = sorted(tested, key=lambda each: (each.time, each.icao24))
        with tempfile.NamedTemporaryFile("w") as file:
            print(circles(forecasts), file=file, flush=True)
            zones = read_zones(file.name)
        ZoneMonitor(zones).update(forecasts[:1000])  # compiles
        monitor, began_s = ZoneMonitor(zones), time.process_time()
        events = monitor.update(forecasts) + monitor.close()
        each_us = 1e6 * (time.process_time() - began_s) / len(forecasts)
        print(f"{path.name}: {each_us:.0f} us a forecast; {score(events, forecasts)}")


if __name__ == "__main__":
    main()
