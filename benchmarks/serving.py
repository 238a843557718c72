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
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path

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
_TURN_TICKS = 50  # the first turn of a live run is left out of its latency
_FINISH_S = 1.1  # after a turn, for its last forecasts and a commit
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
    served = Served(kafka, scratch / f"{kafka.topic_prefix}.log", "--model", model, "--device", "cpu", command=command)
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


class _Run:
    """One process's part in a live run."""

    def __init__(self, kafka, process, ticks):
        self.kafka, self._process, self._ticks = kafka, process, ticks
        self._sent_s, self._heard, self._spent_s = np.zeros(len(ticks)), [], 0.0

    async def listen(self, consumer):
        while True:
            batches = await consumer.getmany(timeout_ms=1000)
            now_s = time.perf_counter()
            self._heard += [(now_s, _TIME.search(record.value)[1]) for part in batches.values() for record in part]

    async def take_turn(self, producer, numbers):
        """Sends these ticks at live speed."""
        before_s, started_s = _cpu_s(self._process), time.perf_counter()
        for count, number in enumerate(numbers, 1):
            self._sent_s[number] = time.perf_counter()
            await asyncio.gather(*await send_to(producer, self.kafka.topic("raw"), self._ticks[number]))
            await asyncio.sleep(started_s + count * TICK_MS / 1000 - time.perf_counter())
        await asyncio.sleep(_FINISH_S)
        self._spent_s += _cpu_s(self._process) - before_s

    def finish(self):
        """A record's latency runs from when the tick that held its frame went in."""
        heard_s, time_s = np.array(self._heard, float).T
        tick = (np.rint(1000 * (time_s - START_S)).astype(int) - 1000 * WARM_S) // TICK_MS
        self.forecasts, self.latencies_ms = len(tick), 1000 * (heard_s - self._sent_s[tick])[tick >= _TURN_TICKS]
        if self.latencies_ms.max() > 1000 * _FINISH_S:
            raise RuntimeError(f"{self._process.args} fell behind, and caught up outside its turn")
        self.cores = self._spent_s / (len(self._ticks) * TICK_MS / 1000)
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        self.peak_mb = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1.024e-3


async def _in_turns(runs, ticks):
    """A few seconds each, since the speed of a shared host changes by half from one minute to the next."""
    async with AsyncExitStack() as stack:
        producer = await stack.enter_async_context(clients.producer(runs[0].kafka))
        for run in runs:
            consumer = await stack.enter_async_context(clients.reader(run.kafka, run.kafka.topic("forecasts")))
            stack.callback(asyncio.create_task(run.listen(consumer)).cancel)
        for first in range(0, ticks, _TURN_TICKS):
            for run in runs:
                await run.take_turn(producer, range(first, min(first + _TURN_TICKS, ticks)))
        await asyncio.sleep(3)
    for run in runs:
        run.finish()


def live(recording, scratch, against=None, seconds=60, aircraft=20_000, model="geoatf-flow"):
    """One worker at live speed, with full flow memory. The producer, broker and subscriber share its machine."""
    load, commands = Load(recording, aircraft), [GEOATF, *([[against]] if against else [])]
    frames, runs = load.frames(WARM_S + seconds), []
    gc.disable()  # this process's own pauses would count as latency
    with Broker(scratch / "live", jvm=("-Xmx1g",)) as broker, ExitStack() as running:
        topics = [_topics(broker) for _ in commands]
        for _ in range(WARM_S // 20):
            batches = [next(frames) for _ in range(20)]
            for kafka in topics:
                publish(kafka, batches)
        ticks = [records for batch in frames for records in _ticks(batch)]
        starts = [_ours(kafka, load, scratch, model, command) for kafka, command in zip(topics, commands, strict=True)]
        topics.append(_topics(broker))
        for kafka, start in zip(topics, [*starts, _peer("echo", topics[-1])], strict=True):
            _cpu_s_when_idle(process := running.enter_context(start))
            runs.append(_Run(kafka, process, ticks))
        asyncio.run(_in_turns(runs, len(ticks)))
    gc.enable()
    echo = runs[-1]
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
