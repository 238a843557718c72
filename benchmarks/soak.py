"""Hours of simulated traffic through Apache Kafka, two workers and the alerts service, with random faults.

    python -m benchmarks.soak                                         # about three CPU-minutes
    python -m benchmarks.soak --aircraft 5000 --hours 6 --faults 24

Traffic runs as fast as the workers take it, beside sites with wrong clocks, backlogs, a replay and spoofing. The
forecasts are compared with one tracker that saw no broker, and the alerts with one monitor that saw none.
SIGTERM ends the traffic early, and the comparison still follows.
"""

import argparse
import itertools
import json
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
from aiokafka.errors import KafkaError

from geoatf import Forecaster
from geoatf.conflicts.monitor import Monitor
from geoatf.messages import Forecast, decode_alert
from geoatf.simulator import START_S, simulate
from geoatf_stream import logs
from geoatf_stream.alerts.audit import missing
from geoatf_stream.kafka.clients import Unreachable
from geoatf_stream.kafka.settings import Kafka
from tests.support.broker import Broker
from tests.support.command import GEOATF, environment, wait_for
from tests.support.sources import beside, is_local, uploads_late
from tests.support.workers import Feeder, Served, progress, scan, wait_caught_up

BATCH_S = 15
BACKLOG_RECORDS = 600
PATIENCE_S = 600
FAULTS = ("kill -9", "SIGTERM", "join and leave", "freeze", "broker restart", "kill -9 of alerts")


class Identity(msgspec.Struct):
    icao24: str
    time: float


def keys(addresses, times_ms):
    return np.asarray(addresses, np.int64) << 32 | np.asarray(times_ms, np.int64) - 1000 * (START_S - 86_400)


class Soak:
    """The first worker is never restarted, so that its memory can be followed to the end."""

    def __init__(self, options, folder, broker):
        self.options, self.folder, self.broker = options, folder, broker
        self.kafka = Kafka(broker.address)
        self.expected, self.frames, self.started = [], 0, []
        self.go, self.cut_short = threading.Event(), threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: self.cut_short.set())
        self.pause_s = self.longest_stop_s = 0
        self.workers = [self.start_worker(), self.start_worker()]
        self.alerts = self.start_alerts()

    def start_alerts(self):
        with (self.folder / "alerts.log").open("a") as log:
            return subprocess.Popen([*GEOATF, "alerts", "--metrics-port", "0"], env=environment(self.kafka), stderr=log)

    def start_worker(self):
        # Flow memory is cut to what this traffic fills halfway through, at 240 samples a flight-hour.
        samples = round((self.options.aircraft + 60) * self.options.hours * 240 / 2)
        log = self.folder / f"worker-{len(self.started)}.log"
        model = "--model", self.options.model
        self.started.append(Served(self.kafka, log, *model, fault="small_memory", MEMORY_SAMPLES=str(samples)))
        return self.started[-1]

    def traffic(self):
        reference = Forecaster("dead-reckoning")
        local = simulate(self.options.aircraft, 3600 * self.options.hours, batch_s=BATCH_S, loss=self.options.loss)
        for batch in beside(local, START_S, BATCH_S):
            trails = reference.track(batch)
            self.expected.append(keys(trails["address"], trails["time_ms"])[trails["ready"]])
            self.frames += len(batch)
            self.go.wait(10)  # some input keeps coming whatever the workers do
            time.sleep(self.pause_s)
            yield batch
            if self.cut_short.is_set():
                return

    def poll(self):
        """Each partition's published offset and end, or None. Holds the traffic back while the workers are behind."""
        time.sleep(0.25)
        with suppress(KafkaError, Unreachable):
            offsets = np.array([(at.published, end) for at, end in progress(self.kafka)]).T
            (self.go.set if (offsets[1] - offsets[0]).sum() < BACKLOG_RECORDS else self.go.clear)()
            return offsets

    def wait_moving(self):
        """Until every partition has committed more than it had."""
        past = wait_for(lambda: (now := self.poll()) is not None and [now[0]], "offsets", PATIENCE_S)[0]
        wait_for(lambda: (now := self.poll()) is not None and (now[0] > past).all(), "recovery", PATIENCE_S)

    def wait_sharing(self):
        def even():
            self.poll()
            return all(w.ready() and w.metric("geoatf_partitions") == 12 // len(self.workers) for w in self.workers)

        wait_for(even, "an even share", PATIENCE_S)
        self.wait_moving()

    def inflict(self, fault):
        """Gives the seconds from the fault until every partition is being published again."""
        if fault == "join and leave":
            self.workers.append(self.start_worker())
            self.wait_sharing()
        self.go.clear()
        began, victim = time.monotonic(), self.workers[-1]
        if fault == "broker restart":
            self.broker.kill()
            self.broker.start()
        elif fault == "kill -9 of alerts":
            self.alerts.kill()
            self.alerts.wait()
            self.alerts = self.start_alerts()
        elif fault == "freeze":
            victim.process.send_signal(signal.SIGSTOP)
        elif fault == "kill -9":
            self.workers.pop().kill()
        else:
            self.workers.pop().process.terminate()
            victim.process.wait()
            self.longest_stop_s = max(self.longest_stop_s, round(time.monotonic() - began, 1))
        self.wait_moving()
        recovered_s = time.monotonic() - began
        if fault == "freeze":
            victim.process.send_signal(signal.SIGCONT)
        elif len(self.workers) < 2:
            self.workers.append(self.start_worker())
        self.wait_sharing()
        return recovered_s

    def run(self):
        options, chance = self.options, random.Random(self.options.seed)
        batches = 3600 * options.hours / BATCH_S
        kinds = chance.sample(list(itertools.islice(itertools.cycle(FAULTS), options.faults)), options.faults)
        plan = list(zip(sorted(chance.uniform(0.03, 0.8) * batches for _ in kinds), kinds, strict=True))
        for worker in self.workers:
            worker.wait_ready()
        feeder, faults, memory = Feeder(self.kafka, self.traffic(), keep=False), [], {}
        while feeder.is_alive():
            self.poll()
            hours = round(feeder.count * BATCH_S / 3600, 2)
            memory[int(12 * feeder.count / batches)] = hours, self.workers[0].metric("process_resident_memory_bytes")
            if plan and feeder.count >= plan[0][0] and feeder.count < 0.98 * batches:
                faults.append({"fault": plan.pop(0)[1], "at_h": hours, "began": time.time()})
                self.pause_s = 1  # or light traffic would run out during the first few faults
                faults[-1]["recovered_s"] = round(self.inflict(faults[-1]["fault"]), 1)
                self.pause_s = 0
                print(faults[-1], memory[max(memory)], file=sys.stderr, flush=True)
        feeder.finish()
        wait_caught_up(self.kafka, PATIENCE_S)
        for worker in self.workers:
            worker.kill()
        first_worker_mb = {hours: round(size / 1e6) for hours, size in memory.values()}
        return self.compare(faults) | self.compare_alerts() | {"first_worker_mb": first_worker_mb}

    def compare_alerts(self):
        """Of the local aircraft. Their forecasts are put in order on disk, since a long soak has millions."""
        decode, monitor, expected = msgspec.json.Decoder(Identity).decode, Monitor(), []

        def take(records):
            by_span = defaultdict(list)
            for record in records:
                if is_local(int((forecast := decode(record.value)).icao24, 16)):
                    by_span[int(forecast.time // 300)].append(record.value + b"\n")
            for span, lines in by_span.items():
                with (self.folder / f"{span}.jsonl").open("ab") as file:
                    file.writelines(lines)

        scan(self.kafka, "forecasts", take)
        for file in sorted(self.folder.glob("*.jsonl")):
            forecasts = {(f.time, f.icao24): f for f in msgspec.json.Decoder(Forecast).decode_lines(file.read_bytes())}
            expected += monitor.update([forecasts[key] for key in sorted(forecasts)])
        published, before = [], None
        while len(published) != before:  # until the service has caught up
            time.sleep(10)
            before, published = len(published), []
            scan(self.kafka, "alerts", lambda records: published.extend(decode_alert(r.value) for r in records))  # noqa: B023
        assert self.alerts.poll() is None, (self.folder / "alerts.log").read_text()
        missing_at_h = [round((alert.time - START_S) / 3600, 2) for alert in missing(expected, published)]
        return {"alerts": len({alert.id for alert in expected}), "alerts_missing_at_h": missing_at_h}

    def compare(self, faults):
        decode, found, stamps_ms = msgspec.json.Decoder(Identity).decode, [], []

        def take(records):
            read = [decode(record.value) for record in records]
            found.append(keys([int(f.icao24, 16) for f in read], [round(1000 * f.time) for f in read]))
            stamps_ms.append(np.array([record.timestamp for record in records]))

        scan(self.kafka, "forecasts", take)
        expected, published = np.concatenate(self.expected), np.concatenate(found)
        distinct, first = np.unique(published, return_index=True)
        repeated_s = np.delete(np.concatenate(stamps_ms), first) / 1000
        blamed = np.searchsorted([fault.pop("began") for fault in faults], repeated_s) - 1
        lost, strange = np.setdiff1d(expected, distinct), np.setdiff1d(distinct, expected)
        # A takeover does not rebuild the tracks of a site that has long been silent, so those are counted apart.
        late = [int(uploads_late(each >> 32).sum()) for each in (expected, lost, strange)]
        return {
            "frames": self.frames,
            "addresses": len(np.unique(expected >> 32)),
            "expected": len(expected),
            "missing": len(lost) - late[1],
            "unexpected": len(strange) - late[2],
            "of_the_late_site": dict(zip(("expected", "missing", "unexpected"), late, strict=True)),
            "duplicates": len(repeated_s),
            "longest_stop_s": self.longest_stop_s,
            "faults": [fault | {"duplicates": int((blamed == index).sum())} for index, fault in enumerate(faults)],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--aircraft", type=int, default=240)
    parser.add_argument("--hours", type=float, default=2)
    parser.add_argument("--faults", type=int, default=len(FAULTS))
    parser.add_argument("--loss", type=float, default=0.8, help="share of the 5 frames a second that is not heard")
    parser.add_argument("--model", default="geoatf-flow")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logs.configure()
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder) / "kafka") as broker:
        soak = Soak(options, Path(folder), broker)
        try:
            result = soak.run()
        except BaseException:
            print(*(worker.text() for worker in soak.started[:1] + soak.started[-2:]), sep="\n", file=sys.stderr)
            raise
        finally:
            for process in (soak.alerts, *soak.started):
                process.kill()
    print(json.dumps(result, indent=1))
    sys.exit(bool(result["missing"] or result["unexpected"] or len(result["faults"]) < options.faults))


if __name__ == "__main__":
    main()
