"""The CPU and memory of `geoatf alerts` and `geoatf map` on Apache Kafka, at the pace of live traffic. Linux only.

python -m benchmarks.alerts [--aircraft 20000] [--region europe|world]
"""

import argparse
import asyncio
import logging
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from geoatf.forecasts import Forecasts
from geoatf.geodesy import from_chart
from geoatf.reports import address_text
from geoatf.units import AHEAD_S, FOOT_M, STEP_S
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.sending import send_keyed
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from tests.support.broker import Broker
from tests.support.command import GEOATF, environment

REGIONS = {"europe": ([36, -10], [60, 30]), "world": ([-50, -180], [60, 180])}
WARM_UP_S, MEASURED_S, TICK_S = 30, 30, 0.1


def records(aircraft, region):
    """Random straight flights, two in five climbing or descending, and nobody to keep them apart."""
    rng, address = np.random.default_rng(0), np.arange(aircraft)
    start = np.c_[rng.uniform(*REGIONS[region], (aircraft, 2)), rng.integers(5, 41, aircraft) * 1000 * FOOT_M]
    speed, track, climb = (
        rng.uniform(150, 250, aircraft),
        rng.uniform(0, 360, aircraft),
        rng.choice([0, 0, 0, 8, -8], aircraft),
    )
    velocity = np.c_[speed * np.sin(np.radians(track)), speed * np.cos(np.radians(track)), climb]
    widest_m = np.c_[np.full((aircraft, 2), [2000, 3500]), 100 + 80 * np.abs(climb)]
    for first_s in range(0, WARM_UP_S + MEASURED_S, STEP_S):
        time_s = (first_s + STEP_S * address / aircraft).round(3)
        points = from_chart(start[:, None], velocity[:, None] * (time_s[:, None] + np.r_[0, AHEAD_S])[..., None])
        forecasts = Forecasts(
            address=address,
            callsign=np.full(aircraft, b"SIM100"),
            time_s=1.7e9 + time_s,
            anchor=points[:, 0],
            velocity=np.c_[speed, track, climb],
            selected_alt_m=np.full(aircraft, np.nan),
            path=points[:, 1:],
            bound90=widest_m[:, None] * (AHEAD_S[:, None] / AHEAD_S[-1]) ** 1.5,
            model=[("made-up", "0")] * aircraft,
        )
        yield from zip((address_text(each).encode() for each in range(aircraft)), forecasts.to_json(), strict=True)


def usage(process):
    """CPU-seconds and resident megabytes."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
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
    options = parser.parse_args()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it reports each retry on a new topic
    messages = list(records(options.aircraft, options.region))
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
