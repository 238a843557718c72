"""Workers as processes, traffic to feed them, and what they published. Tests and the soak share these."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from prometheus_client.parser import text_string_to_metric_families

from geoatf import Forecaster
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.raw import raw_publisher
from geoatf_stream.kafka.sending import send_to
from geoatf_stream.kafka.topics import ensure_topics
from geoatf_stream.worker.checkpoint import Checkpoint
from geoatf_stream.worker.group import read_commits
from tests.support.command import GEOATF, environment, wait_for

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Served:
    """One `geoatf serve`. `fault` names one of those in `faults.py`."""

    def __init__(self, kafka, log, *args, fault=None, command=GEOATF, **variables):
        self._log = Path(log)
        command = [sys.executable, str(Path(__file__).with_name("faults.py")), fault] if fault else command
        defaults = {"GEOATF_MODEL": "dead-reckoning", "GEOATF_METRICS_PORT": "0"}
        with self._log.open("w") as stderr:
            self.process = subprocess.Popen(
                [*command, "serve", *map(str, args)], env=environment(kafka, **defaults | variables), stderr=stderr
            )
        self._url = None

    def text(self):
        return self._log.read_text()

    def logged(self, event):
        """The log entries whose event holds these words."""
        entries = [json.loads(line) for line in self.text().split("\n")[:-1] if line.startswith("{")]
        return [entry for entry in entries if event in entry["event"]]

    def get(self, path):
        assert self.process.poll() is None, self.text()
        if not self._url:
            wait_for(lambda: self.logged("starting") or self.process.poll() is not None, "the worker to start")
            assert self.logged("starting"), self.text()
            self._url = self.logged("starting")[0]["metrics"].removesuffix("/metrics")
        try:
            with _DIRECT.open(self._url + path, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name, **labels):
        """The sum of the series of that name that have these labels."""
        lines = [line for line in self.get("/metrics")[1].splitlines() if line.startswith(name)]
        samples = [sample for family in text_string_to_metric_families("\n".join(lines)) for sample in family.samples]
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def ready(self):
        return self.get("/readyz")[0] == 200

    def wait_ready(self):
        wait_for(self.ready, "the worker to be ready")
        return self

    def wait_publishing(self):
        before = self.metric("geoatf_forecasts_total")
        wait_for(lambda: self.metric("geoatf_forecasts_total") > before, "more forecasts")
        return self

    def terminate(self):
        """Its exit status, which must come within 10 s."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(10)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Feeder(threading.Thread):
    """Publishes batches in the background: so many at once, and then one every `every_s`, until `finish`."""

    def __init__(self, kafka, batches, *, at_once=0, every_s=0.0, keep=True):
        super().__init__(daemon=True)
        self.kafka, self.sent, self.count = kafka, [], 0
        self._batches, self._at_once, self._every_s, self._keep = batches, at_once, every_s, keep
        self._last, self._error = None, None
        self.start()

    def run(self):
        try:
            asyncio.run(self._feed())
        except Exception as error:
            self._error = error

    async def _feed(self):
        async with raw_publisher(self.kafka) as publisher:
            for batch in self._batches:
                await publisher.publish(batch)
                self.count += 1
                self.sent += [batch] * self._keep
                if self._last is not None and self.count >= self._last:
                    return
                if self._last is None and self.count >= self._at_once:
                    await asyncio.sleep(self._every_s)

    def finish(self, more=0):
        """Ends after so many more batches, sent at once."""
        self._last = self.count + more
        self.join()
        assert self._error is None, self._error


def publish(kafka, batches):
    Feeder(kafka, batches).finish(more=sys.maxsize)


def produce(kafka, records, role="raw"):
    """Sends {partition: [(key, value)]} as it is."""

    async def send():
        await ensure_topics(kafka, role)
        async with clients.producer(kafka) as producer:
            await asyncio.gather(*await send_to(producer, kafka.topic(role), records))

    asyncio.run(send())


def scan(kafka, role, take):
    """Calls `take` with each batch of a topic's records."""

    async def read():
        async with clients.reader(kafka, kafka.topic(role), "earliest") as consumer:
            ends = await consumer.end_offsets(list(consumer.assignment()))
            while any([await consumer.position(tp) < end for tp, end in ends.items()]):
                for records in (await consumer.getmany(timeout_ms=200)).values():
                    take(records)

    asyncio.run(read())


def messages(kafka, role="forecasts"):
    found = []
    scan(kafka, role, lambda records: found.extend(json.loads(record.value) for record in records))
    return found


def progress(kafka):
    """Each raw partition's committed checkpoint, and its end."""

    async def ask():
        tps = [TopicPartition(kafka.topic("raw"), partition) for partition in range(kafka.partitions)]
        async with clients.admin(kafka) as admin, clients.consumer(kafka) as consumer:
            consumer.assign(tps)
            commits = await read_commits(admin, kafka.group("serve"), tps)
            ends = await consumer.end_offsets(tps)
        return [(Checkpoint.from_commit(commits[tp]), ends[tp]) for tp in tps]

    return asyncio.run(ask())


def wait_caught_up(kafka, timeout_s=120):
    def caught_up():
        time.sleep(0.15)
        with suppress(KafkaError, clients.Unreachable):
            return all(checkpoint.published == end for checkpoint, end in progress(kafka))

    wait_for(caught_up, "all input to be committed as published", timeout_s)


def undisturbed(batches, model="dead-reckoning"):
    """The forecasts of one `Forecaster` with no broker."""
    forecaster = Forecaster(model, device="cpu")
    return [json.loads(message) for batch in batches for message in forecaster.update(batch).to_json()]


def assert_same(published, expected):
    """The same `(icao24, time)`, and every copy from the same model and within a metre. Gives the duplicates."""
    wanted = {(forecast["icao24"], forecast["time"]): forecast for forecast in expected}
    assert wanted
    assert {(forecast["icao24"], forecast["time"]) for forecast in published} == wanted.keys()
    for forecast in published:
        twin = wanted[forecast["icao24"], forecast["time"]]
        assert (forecast["model"], forecast["callsign"]) == (twin["model"], twin["callsign"])
        for axis, metre in (("lat", 1e-5), ("lon", 2e-5), ("alt_m", 1)):
            assert all(abs(a - b) <= metre for a, b in zip(forecast["path"][axis], twin["path"][axis], strict=True))
    return len(published) - len(wanted)
