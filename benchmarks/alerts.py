"""The CPU and memory of `geoatf alerts` and `geoatf map` on Apache Kafka, at the pace of live traffic. Linux only.

python -m benchmarks.alerts [--aircraft 20000] [--region europe|world|crowd] [--in-process]
"""

import argparse
import asyncio
import logging
import os
import pathlib
import subprocess
import tempfile
import time
from collections import Counter

import msgspec
import numpy as np

from geoatf.conflicts.monitor import Monitor, compile_kernels
from geoatf.geodesy import from_chart
from geoatf.messages import Alternative, Bounds, Forecast, Path, decode_forecast
from geoatf.reports import address_text
from geoatf.units import AHEAD_S, FOOT_M, STEP_S
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.sending import send_keyed
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from tests.support.broker import Broker
from tests.support.command import GEOATF, environment

REGIONS = {"europe": ([36, -10], [60, 30]), "world": ([-50, -180], [60, 180]), "crowd": ([50, 8], [50.18, 8.28])}
WARM_UP_S, MEASURED_S, TICK_S = 30, 30, 0.1


def records(aircraft, region):
    """Random straight flights that nobody keeps apart. Two in five climb or descend. Each has four alternatives."""
    rng, address = np.random.default_rng(0), np.arange(aircraft)
    start = np.c_[rng.uniform(*REGIONS[region], (aircraft, 2)), rng.integers(5, 41, aircraft) * 1000 * FOOT_M]
    speed, track, climb = (
        rng.uniform(150, 250, aircraft),
        rng.uniform(0, 360, aircraft),
        rng.choice([0, 0, 0, 8, -8], aircraft),
    )
    velocity = np.c_[speed * np.sin(np.radians(track)), speed * np.cos(np.radians(track)), climb]
    widest_m = np.c_[np.full((aircraft, 2), [2000, 3500]), 100 + 80 * np.abs(climb)]
    growth = (AHEAD_S[:, None] / AHEAD_S[-1]) ** 1.5
    for first_s in range(0, WARM_UP_S + MEASURED_S, STEP_S):
        time_s = (first_s + STEP_S * address / aircraft).round(3)
        offsets_m = velocity[:, None] * (time_s[:, None] + np.r_[0, AHEAD_S])[..., None]
        anchors = from_chart(start, offsets_m[:, 0]).round(5).tolist()
        best, *others = (
            from_chart(start[:, None], offsets_m[:, 1:] + side * widest_m[:, None] * growth).round(5).transpose(0, 2, 1)
            for side in (0, 1, -1, 0.5, -0.5)
        )
        bounds_m = (widest_m[:, None] * growth).round(1).transpose(0, 2, 1)
        for k, icao24 in enumerate(map(address_text, range(aircraft))):
            motion = np.round([speed[k], track[k], climb[k]], 2).tolist()
            forecast = Forecast(
                *(1, icao24, "SIM100", "made-up", "0", 1.7e9 + float(time_s[k]), *anchors[k], *motion, STEP_S),
                path=Path(*best[k].tolist()),
                bound90=Bounds(*bounds_m[k].tolist()),
                alternatives=[Alternative(0.1, Path(*other[k].tolist())) for other in others],
            )
            yield icao24.encode(), msgspec.json.encode(forecast)


def in_process(messages):
    """Decodes, checks and encodes, with no broker."""
    compile_kernels()
    monitor, per_tick, published = Monitor(), round(len(messages) * 0.2 / (WARM_UP_S + MEASURED_S)), Counter()
    for start in range(0, len(messages), per_tick):
        if start <= len(messages) * WARM_UP_S / (WARM_UP_S + MEASURED_S):
            began_s, published = time.process_time(), Counter()
        forecasts = [decode_forecast(value, monitor.dropped) for _, value in messages[start : start + per_tick]]
        for alert in monitor.waited(0.2) + monitor.update(forecasts):
            published[alert.state] += bool(msgspec.json.encode(alert))
    print(f"{(time.process_time() - began_s) / MEASURED_S:.2f} of a core, {monitor.open} open, {dict(published)}")


def usage(process):
    """CPU-seconds and resident megabytes."""
    fields = pathlib.Path(f"/proc/{process.pid}/stat").read_text().split()
    cpu_s = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return cpu_s, int(fields[23]) * os.sysconf("SC_PAGESIZE") / 1e6


async def play(kafka, messages, services):
    ticks = round((WARM_UP_S + MEASURED_S) / TICK_S)
    async with clients.producer(kafka) as producer:
        began_at = time.monotonic()
        for tick in range(ticks):
            if tick == round(WARM_UP_S / TICK_S):
                before = {name: usage(process)[0] for name, process in services.items()}
            due = messages[tick * len(messages) // ticks : (tick + 1) * len(messages) // ticks]
            await send_keyed(producer, kafka.topic("forecasts"), due)
            await asyncio.sleep(began_at + (tick + 1) * TICK_S - time.monotonic())
        for name, process in services.items():
            cpu_s, megabytes = usage(process)
            print(f"geoatf {name}: {(cpu_s - before[name]) / MEASURED_S:.2f} of a core, {megabytes:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aircraft", type=int, default=20_000)
    parser.add_argument("--region", choices=REGIONS, default="europe")
    parser.add_argument("--in-process", action="store_true", help="the library alone")
    options = parser.parse_args()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it reports each retry on a new topic
    messages = list(records(options.aircraft, options.region))
    if options.in_process:
        in_process(messages)
        return
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        kafka = Kafka(broker.address)
        asyncio.run(ensure_topics(kafka, "forecasts", "alerts"))
        env = environment(kafka, GEOATF_PORT="0")
        services = {name: subprocess.Popen([*GEOATF, name], env=env) for name in ("alerts", "map")}
        try:
            asyncio.run(play(kafka, messages, services))
        finally:
            for process in services.values():
                process.terminate()
                process.wait()


if __name__ == "__main__":
    main()
