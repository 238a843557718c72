"""The worker's computation: records in, records out. All of it runs on one thread, off the event loop."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import structlog
from aiokafka import ConsumerRecord

from geoatf import Forecaster
from geoatf.ingest import lines
from geoatf.messages import Samples
from geoatf.reports import address_text
from geoatf.scoring.scorecard import Scorecard
from geoatf.tracking.trails import samples
from geoatf.units import Ints
from geoatf_stream.kafka.partitioning import partitions_of
from geoatf_stream.worker.checkpoint import Checkpoint
from geoatf_stream.worker.lanes import Lane, Released, merge, release_due
from geoatf_stream.worker.metrics import Metrics
from geoatf_stream.worker.rejected import dead_letter

log = structlog.get_logger()

_COMPLAINT_S = 60
Fetched = dict[int, list[ConsumerRecord]]


@dataclass
class Output:
    forecasts: list[tuple[bytes, bytes]] = field(default_factory=list)
    stamps_ms: Ints = field(
        default_factory=lambda: np.empty(0, np.int64)
    )  # the Kafka timestamp of each forecast's anchor
    samples: Samples | None = None
    rejected: list[tuple[bytes, bytes]] = field(default_factory=list)


class Engine:
    def __init__(self, forecaster: Forecaster, metrics: Metrics) -> None:
        self.forecaster = forecaster
        self.scorecard = Scorecard()
        self.lanes: dict[int, Lane] = {}
        self._more_due = False
        self._metrics = metrics
        self._complain_at = 0.0

    @property
    def waiting(self) -> bool:
        return any(lane.waiting for lane in self.lanes.values())

    @property
    def backlog(self) -> bool:
        """Another step would give forecasts without more records."""
        return self._more_due and self.waiting

    def open(self, partition: int, checkpoint: Checkpoint) -> None:
        self.forecaster.forget(partition)
        self.lanes[partition] = Lane(checkpoint)

    def keep_only(self, partitions: Collection[int]) -> None:
        for partition in self.lanes.keys() - partitions:
            self.forecaster.forget(partition)
            del self.lanes[partition]
        self._metrics.aircraft.set(self.forecaster.aircraft)

    def step(self, fetched: Fetched, partitions: int, lagging: Collection[int]) -> Output:
        """Tracks the records, of a topic with so many partitions, and forecasts as far as the lagging ones allow."""
        known: Fetched = {}
        fresh: Fetched = {}
        for number, records in fetched.items():
            lane = self.lanes[number]
            lane.advance(records[-1].offset + 1, sum([record.serialized_value_size for record in records]))
            seen = sum(r.offset < lane.silent_until for r in records) if records[0].offset < lane.silent_until else 0
            known[number], fresh[number] = records[:seen], records[seen:]

        dropped, output = self.forecaster.dropped, Output()
        before = dropped.copy()
        if any(known.values()):  # these were counted, forecast and rejected when they were first read
            self._metrics.rebuilt.inc(sum(map(len, known.values())))
            self._track(known, partitions)
            dropped.clear()
            dropped.update(before)
        if any(fresh.values()):
            reports, output.rejected = self._track(fresh, partitions)
            self._metrics.count_input(sum(map(len, fresh.values())), reports, dropped - before)
            if dropped["wrong_partition"] > before["wrong_partition"]:
                self._complain(next(iter(fetched.values()))[0].topic)
        self._metrics.aircraft.set(self.forecaster.aircraft)
        released, self._more_due = release_due(self.lanes, lagging)
        return self._forecast(released, output)

    def finish_records(self) -> Output:
        """Brings every partition to a point at which its next owner repeats nothing."""
        return self._forecast([lane.finish_record() for lane in self.lanes.values()], Output())

    def _track(self, fetched: Fetched, partitions: int) -> tuple[int, list[tuple[bytes, bytes]]]:
        """The number of reports, and the dead letters."""
        with self._metrics.stage("decode"):
            records = [record for part in fetched.values() for record in part]
            stamps_ms = np.array([record.timestamp for record in records], np.int64)
            reports, source, rejected = lines.decode([r.value for r in records], stamps_ms, self.forecaster.dropped)
            counts = list(map(len, fetched.values()))
            # The other partitions' owners would each forecast such an aircraft from a part of its reports.
            at_home = partitions_of(reports["address"], partitions) == np.repeat(list(fetched), counts)[source]
            if strays := len(reports) - int(np.count_nonzero(at_home)):
                self.forecaster.dropped["wrong_partition"] += strays
                reports, source = reports.compress(at_home), source[at_home]
        with self._metrics.stage("track"):
            ends = np.searchsorted(source, np.cumsum(counts)).tolist()
            for number, start, end in zip(fetched, [0, *ends], ends, strict=False):
                if end > start and len(trails := self.forecaster.track(reports[start:end], number)):
                    anchors = source[start + trails["row"]]
                    offsets = np.array([records[index].offset for index in anchors.tolist()])
                    self.lanes[number].add(trails, offsets, stamps_ms[anchors])
        return len(reports), [dead_letter(records[index], reason) for index, reason in sorted(rejected.items())]

    def _forecast(self, released: list[Released], output: Output) -> Output:
        if not any(len(trails) for trails, _ in released):
            return output
        trails, stamps_ms = merge(released)
        with self._metrics.stage("model"):
            forecasts = self.forecaster.predict(trails)
        with self._metrics.stage("encode"):
            keys = [address_text(address).encode() for address in forecasts.address.tolist()]
            output.forecasts = list(zip(keys, forecasts.to_json(), strict=True))
            output.stamps_ms = stamps_ms[trails["ready"]]
            output.samples = samples(trails) if self.forecaster.has_memory else None
        with self._metrics.stage("score"):
            self.scorecard.update(trails, forecasts)
        return output

    def _complain(self, topic: str) -> None:
        if time.monotonic() >= self._complain_at:
            self._complain_at = time.monotonic() + _COMPLAINT_S
            log.error(
                "aircraft are on the wrong partitions, so those reports are dropped",
                remedy="key records by lower-case hex address with Kafka's default (murmur2) partitioner, or re-key "
                f"the topic with `geoatf feed kafka://{topic} --raw-topic ANOTHER` and serve that one",
            )
