"""The worker's computation: records in, records out. It runs on one thread of its own, off the event loop."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import structlog
from aiokafka import ConsumerRecord

from geoatf import Forecaster
from geoatf.errors import GeoATFError
from geoatf.ingest import lines
from geoatf.messages import Samples
from geoatf.reports import address_text
from geoatf.rows import as_rows
from geoatf.scoring.scorecard import Scorecard
from geoatf.tracking.trails import TRAIL, Trails, samples
from geoatf_stream.kafka.merge import Batch, Fetched, Merge
from geoatf_stream.kafka.partitioning import partitions_of
from geoatf_stream.kafka.rejected import dead_letter
from geoatf_stream.worker.checkpoint import Checkpoint
from geoatf_stream.worker.clocks import ClockWatch
from geoatf_stream.worker.history import History
from geoatf_stream.worker.metrics import Metrics

log = structlog.get_logger()
Result = TypeVar("Result")

BATCH_TRAILS = 2_000  # about a second of the slowest model, which is how long a hand-over may have to wait
_HELD_TRAILS = 12_000
_TRAIL_BYTES = np.dtype((np.void, TRAIL.itemsize))  # NumPy copies plain bytes much faster than fields
_COMPLAINT_S = 60
_AIRCRAFT_COUNTED_PER_S = 2_000


class ModelFailure(Exception):
    """Kept apart from Kafka's errors and timeouts, since it must end the process."""


@dataclass
class Output:
    forecasts: list[tuple[bytes, bytes]] = field(default_factory=list)
    stamps_ms: Sequence[int] = ()  # the Kafka timestamp of each forecast's anchor
    samples: Samples | None = None
    rejected: list[tuple[bytes, bytes]] = field(default_factory=list)


@lru_cache(maxsize=1 << 16)
def _key(address: int) -> bytes:
    return address_text(address).encode()


class Engine:
    def __init__(self, forecaster: Forecaster, metrics: Metrics, topic: str, expects_live: bool = True) -> None:
        self.forecaster, self.scorecard = forecaster, Scorecard()
        self.merge = Merge(topic, capacity=_HELD_TRAILS)
        self._metrics, self._topic = metrics, topic
        self._history, self._clocks = History(), ClockWatch(metrics, warn=expects_live)
        self._taken_over_at: dict[int, int] = {}  # each partition's offset up to which its last owner published
        self._complain_at = self._count_at = 0.0
        self._thread = ThreadPoolExecutor(1, "model")

    async def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Runs one of the methods below on the engine's thread."""
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
        except GeoATFError:
            raise
        except Exception as error:
            raise ModelFailure(repr(error)) from error

    def rebuilding(self) -> set[int]:
        """The partitions whose records are being read again, only to rebuild their tracks."""
        return {p for p, position in self.merge.positions.items() if position < self._taken_over_at.get(p, 0)}

    def published(self) -> dict[int, int]:
        """Each partition's offset before which all output has been given."""
        return {p: max(offset, self._taken_over_at[p]) for p, offset in self.merge.unreleased.items()}

    def take_stock(self) -> None:
        """Brings up to date the metrics that take too long for every step."""
        with self._metrics.stage("score"):
            self.scorecard.settle()
        if time.monotonic() >= self._count_at:
            self._metrics.aircraft.set(aircraft := self.forecaster.aircraft)
            self._count_at = time.monotonic() + aircraft / _AIRCRAFT_COUNTED_PER_S

    def checkpoints(self) -> dict[int, Checkpoint]:
        """What may be committed once all output so far is acknowledged."""
        unreleased = self.merge.unreleased
        return {p: Checkpoint(self._history.rebuild_offset(p, unreleased[p]), at) for p, at in self.published().items()}

    def open(self, partition: int, checkpoint: Checkpoint) -> None:
        self.forecaster.forget(partition)
        self._taken_over_at[partition] = checkpoint.published
        self._history.open(partition, checkpoint.rebuild)
        self.merge.open(partition, checkpoint.rebuild)

    def keep_only(self, partitions: Collection[int]) -> None:
        for partition in self.merge.positions.keys() - partitions:
            self.forecaster.forget(partition)
            self.merge.close(partition)
            self._history.close(partition)

    def remember(self, samples: Samples) -> None:
        with self._metrics.stage("remember"):
            self.forecaster.remember(samples)

    def step(self, fetched: Fetched, partitions: int) -> Output:
        """Tracks the records, of a topic with so many partitions, and forecasts what the merge then releases."""
        seen: list[ConsumerRecord] = []
        fresh: list[ConsumerRecord] = []
        for partition, records in fetched.items():
            count = bisect_left(records, self._taken_over_at[partition], key=lambda record: record.offset)
            seen += records[:count]
            fresh += records[count:]
        dropped, output = self.forecaster.dropped, Output()
        if seen:  # these were counted, forecast and rejected when they were first read
            before = dropped.copy()
            self._metrics.rebuilt.inc(len(seen))
            self._track(seen, partitions)
            dropped.clear()
            dropped.update(before)
        if fresh:
            reports, output.rejected = self._track(fresh, partitions)
            self._metrics.records.inc(len(fresh))
            self._metrics.reports.inc(reports)
        for records in fetched.values():
            self._history.tick(records[-1])
        self._forecast(self.merge.release(BATCH_TRAILS), output)
        self._metrics.count_drops(dropped)
        return output

    def finish(self, everything: bool = False) -> Output:
        """Brings every partition to a point from which its next owner repeats nothing."""
        batch = self.merge.release(everything=True) if everything else self.merge.release_overtaken()
        return self._forecast(batch, Output())

    def _track(self, records: list[ConsumerRecord], partitions: int) -> tuple[int, list[tuple[bytes, bytes]]]:
        """Gives the number of the records' reports, and their dead letters."""
        with self._metrics.stage("decode"):
            stamps_ms = np.array([record.timestamp for record in records], np.int64)
            reports, source, rejected = lines.decode([r.value for r in records], stamps_ms, self.forecaster.dropped)
            found_on = np.array([record.partition for record in records])[source]
            # The other partitions' owners would each forecast such an aircraft from a part of its reports.
            at_home = partitions_of(reports["address"], partitions) == found_on
            if strays := len(reports) - int(np.count_nonzero(at_home)):
                self._complain(strays)
                reports, source, found_on = reports.compress(at_home), source[at_home], found_on[at_home]
        with self._metrics.stage("track"):
            self._history.note(reports, records, source)
            trails = self.forecaster.track(reports, found_on)
            if records[0].offset >= self._taken_over_at[records[0].partition]:  # or else they only rebuild tracks
                anchors = [records[index] for index in source[trails["row"]].tolist()]
                self.merge.add(trails.view(_TRAIL_BYTES), anchors, trails["time_ms"], trails["address"])
        return len(reports), [dead_letter(records[index], reason) for index, reason in sorted(rejected.items())]

    def _forecast(self, batch: Batch, output: Output) -> Output:
        if not len(batch.items):
            return output
        trails = Trails(as_rows(batch.items.view(TRAIL)))
        with self._metrics.stage("model"):
            forecasts = self.forecaster.predict(trails)
        with self._metrics.stage("encode"):
            keys = map(_key, forecasts.address.tolist())
            output.forecasts = list(zip(keys, forecasts.to_json(), strict=True))
            output.stamps_ms = batch.tags["stamp_ms"][trails["ready"]].tolist()
            output.samples = samples(trails.compress(trails["sound"])) if self.forecaster.has_memory else None
        with self._metrics.stage("score"):
            self.scorecard.update(trails, forecasts)
            self._clocks.check(forecasts, batch.tags["came_ms"][trails["ready"]])
        return output

    def _complain(self, strays: int) -> None:
        self.forecaster.dropped["wrong_partition"] += strays
        if time.monotonic() >= self._complain_at:
            self._complain_at = time.monotonic() + _COMPLAINT_S
            log.error(
                "aircraft are on the wrong partitions, so those reports are dropped",
                remedy="key records by lower-case hex address with Kafka's default (murmur2) partitioner, or re-key "
                f"the topic with `geoatf feed kafka://{self._topic} --raw-topic ANOTHER` and serve that one",
            )
