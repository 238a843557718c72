"""Benchmarks through Apache Kafka, with the worker or its peer as a process of its own.

    python -m benchmarks.serving RECORDING [--against OTHER/bin/geoatf] [--seconds 60]

measures one worker on 20,000 aircraft at live speed, beside a Kafka echo and another install of GeoATF.
"""

import argparse
import asyncio
import gc
import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.load import Load
from benchmarks.offline import WARM_S
from benchmarks.table import row
from geoatf.ingest import lines
from geoatf.ingest.order import join
from geoatf.messages import encode_samples
from geoatf.reports import address_text
from geoatf.simulator.broadcast import START_S
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.partitioning import partitions_of
from geoatf_stream.kafka.sending import send_to
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from tests.support.broker import Broker
from tests.support.command import GEOATF, wait_for
from tests.support.workers import Served, produce, publish, scan

PARTITIONS = 12
TICK_MS = 100  # a live producer sends what it has this often
SETTLE_S = 5  # the first seconds of a live run are left out of its latency
_TIME = re.compile(rb'(?:^|"time":)(\d+\.\d+)')


def _topics(broker):
    kafka = Kafka(broker.address, topic_prefix=f"b{uuid.uuid4().hex[:8]}", partitions=PARTITIONS)
    asyncio.run(ensure_topics(kafka, "raw", "forecasts"))
    return kafka


def _cpu_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _cpu_s_when_idle(process):
    while True:
        before_s = _cpu_s(process)
        time.sleep(2)
        if process.poll() is not None:
            raise RuntimeError(f"{process.args} has ended")
        if _cpu_s(process) - before_s < 0.1:
            return before_s


@contextmanager
def _ours(kafka, load, scratch, model="geoatf-flow", command=GEOATF):
    remembers = model != "dead-reckoning"
    for lap in load.history() if remembers else ():
        produce(kafka, {0: [(b"history", value) for value in encode_samples(lap)]}, "tracks")
    served = Served(kafka, scratch / "serve.log", "--model", model, "--device", "cpu", command=command)
    try:
        wait_for(lambda: served.logged("refilled") or not remembers, "flow memory to be full", 1200)
        yield served.wait_ready().process
    finally:
        served.kill()


@contextmanager
def _peer(name, kafka):
    process = subprocess.Popen(
        [sys.executable, "-m", "benchmarks.plain", name, kafka.bootstrap_servers, kafka.topic_prefix]
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _packed(kafka, batches):
    publish(kafka, [join(batches)])


def _one_a_record(kafka, batches):
    for reports in (join(batches[first : first + 10]) for first in range(0, len(batches), 10)):
        records = {partition: [] for partition in range(PARTITIONS)}
        columns = partitions_of(reports["address"], PARTITIONS).tolist(), reports["address"].tolist()
        for partition, address, line in zip(*columns, lines.encode(reports).splitlines(), strict=True):
            records[partition].append((address_text(address).encode(), line))
        produce(kafka, records)


def _aircraft_per_core(kafka, process, load, send):
    batches, counts = list(load.frames(WARM_S + 120)), []
    send(kafka, batches[:WARM_S])
    warm_s = _cpu_s_when_idle(process)
    send(kafka, batches[WARM_S:])
    used_s = _cpu_s_when_idle(process) - warm_s
    scan(kafka, "forecasts", lambda records: counts.append(len(records)))
    if sum(counts) < 0.95 * load.aircraft * 120 / 15:
        raise RuntimeError(f"{process.args} published only {sum(counts)} forecasts")
    return load.aircraft * 120 / used_s


def serve(recording, scratch):
    """Aircraft carried per core: seconds of traffic over the CPU-seconds that the process took for them."""
    few, many = Load(recording, 500), Load(recording, 5000)
    with Broker(scratch / "serve") as broker:
        with _peer("pipeline", kafka := _topics(broker)) as process:
            plain = _aircraft_per_core(kafka, process, few, _one_a_record)
        for how, load, send in (("packed records", many, _packed), ("one frame a record", few, _one_a_record)):
            with _ours(kafka := _topics(broker), load, scratch) as process:
                ours = _aircraft_per_core(kafka, process, load, send)
            row(f"`geoatf serve`, {how}, aircraft per core", ours, "plain pipeline", plain)


def _ticks(batch):
    """A second of frames, as each tick's records."""
    tick, partition = batch["time_ms"] % 1000 // TICK_MS, partitions_of(batch["address"], PARTITIONS)
    for number in range(1000 // TICK_MS):
        reports, homes = batch.compress(tick == number), partition[tick == number]
        yield {home: [(None, lines.encode(reports.compress(homes == home)))] for home in range(PARTITIONS)}


async def _latencies_ms(kafka, ticks):
    """Sends at live speed. For each record out: ms since the tick that held its frame went in, and its second."""
    sent_s, heard = np.zeros(len(ticks)), []

    async def listen(consumer):
        while True:
            batches = await consumer.getmany(timeout_ms=1000)
            now_s = time.perf_counter()
            heard.extend((now_s, _TIME.search(record.value)[1]) for part in batches.values() for record in part)

    async with clients.producer(kafka) as producer, clients.reader(kafka, kafka.topic("forecasts")) as consumer:
        listener, started_s = asyncio.create_task(listen(consumer)), time.perf_counter()
        for number, records in enumerate(ticks):
            await asyncio.sleep(started_s + number * TICK_MS / 1000 - time.perf_counter())
            sent_s[number] = time.perf_counter()
            await asyncio.gather(*await send_to(producer, kafka.topic("raw"), records))
        await asyncio.sleep(3)
        listener.cancel()
    heard_s, time_s = np.array(heard, float).T
    tick = (np.rint(1000 * (time_s - START_S)).astype(int) - 1000 * WARM_S) // TICK_MS
    return 1000 * (heard_s - sent_s[tick]), tick * TICK_MS / 1000


class _Run(NamedTuple):
    forecasts: int
    latencies_ms: np.ndarray
    cores: float
    peak_mb: float


def _live_run(kafka, process, ticks):
    warm_s = _cpu_s_when_idle(process)
    latencies_ms, sent_s = asyncio.run(_latencies_ms(kafka, ticks))
    cores = (_cpu_s(process) - warm_s) / (len(ticks) * TICK_MS / 1000)
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    return _Run(len(latencies_ms), latencies_ms[sent_s >= SETTLE_S], cores, peak_kb * 1.024e-3)


def live(recording, scratch, against=None, seconds=60, aircraft=20_000, model="geoatf-flow"):
    """One worker at live speed, with full flow memory. The producer, broker and subscriber share its machine."""
    load, commands = Load(recording, aircraft), [GEOATF, *([[against]] if against else [])]
    frames, runs = load.frames(WARM_S + seconds), []
    gc.disable()  # this process's own pauses would count as latency
    with Broker(scratch / "live", jvm=("-Xmx1g",)) as broker:
        topics = [_topics(broker) for _ in commands]
        for _ in range(WARM_S // 20):
            batches = [next(frames) for _ in range(20)]
            for kafka in topics:
                publish(kafka, batches)
        ticks = [records for batch in frames for records in _ticks(batch)]
        for kafka, command in zip(topics, commands, strict=True):
            with _ours(kafka, load, scratch, model, command) as process:
                runs.append(_live_run(kafka, process, ticks))
        with _peer("echo", kafka := _topics(broker)) as process:
            echo = _live_run(kafka, process, ticks)
    gc.enable()
    ours, other = runs[0], runs[1] if against else None
    row(f"{aircraft:,} aircraft live, forecasts", ours.forecasts, "due", aircraft * seconds / 15)
    for name, percentile in (("p99", 99), ("median", 50)):
        ours_ms = np.percentile(ours.latencies_ms, percentile)
        for peer, run in [("Kafka echo", echo)] + [("the other install", other)] * bool(other):
            row(f"Its latency, {name}, ms", ours_ms, peer, np.percentile(run.latencies_ms, percentile))
    row("Its share of one core", ours.cores, "the other install", other and other.cores)
    row("Its peak memory, MB", ours.peak_mb, "the other install", other and other.peak_mb)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--against", help="the `geoatf` command of another install")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--aircraft", type=int, default=20_000)
    parser.add_argument("--model", default="geoatf-flow")
    with tempfile.TemporaryDirectory() as scratch:
        live(scratch=Path(scratch), **vars(parser.parse_args()))


if __name__ == "__main__":
    main()
