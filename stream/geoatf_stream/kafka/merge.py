"""Reads a topic's partitions as one stream, in the order in which their records arrived.

A topic mixes sources whose clocks and speeds differ, so the times inside its records cannot say which partition is
behind. Kafka's timestamps can. An item waits until every partition with unread records has been read as far as the
item's arrival. A silent partition has nothing unread and holds nobody up; a stuck one does so for `STUCK_S`.

A replay or a backlog arrives in lumps of many minutes, so what is released together is sorted by its own time.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from numpy.typing import ArrayLike, NDArray

from geoatf.units import Floats, Mask

STUCK_S = 5.0
LIVE_MS = 60_000  # an item whose own time is this near to its arrival is live
_SAME_SOURCE_MS = 600_000  # items of a replay that are further apart than this need not be put in order

Fetched = dict[int, list[ConsumerRecord]]
_TAG = np.dtype(
    [
        ("partition", "i8"),
        ("offset", "i8"),
        ("stamp_ms", "i8"),  # the record's Kafka timestamp
        ("came_ms", "f8"),  # the same, unless this host's clock shows it to be wrong
        ("arrival_ms", "f8"),  # the same, unless the partition's other records show it to be wrong
        ("read_s", "f8"),  # by `time.monotonic`
        ("time_ms", "f8"),
        ("key", "i8"),
        ("replayed", "?"),  # its own time is far from its arrival
    ]
)


class Batch(NamedTuple):
    """Items, and for each the `partition`, `offset` and `stamp_ms` of the record that it came from."""

    items: NDArray[Any]
    tags: NDArray[np.void]

    def select(self, rows: Any) -> "Batch":
        return Batch(self.items[rows], self.tags[rows])

    def join(self, later: "Batch") -> "Batch":
        return Batch(*map(np.concatenate, zip(self, later, strict=True))) if len(self.tags) else later


_NOTHING = Batch(np.empty(0, object), np.empty(0, _TAG))


@dataclass
class _Partition:
    tp: TopicPartition
    position: int  # the next offset to read
    behind: bool = True  # it has unread records, or has not answered yet
    up_to_date: bool = False  # it has been read to its end, and all of that released
    # The median Kafka timestamps of its last two fetches: a median, since a producer's clock may be wrong.
    read_to_ms: float = -math.inf
    read_before_ms: float = -math.inf
    awaited_s: float = 0.0  # how long it has been asked in vain
    released_offset: int = -1
    ended_ms: float = -math.inf  # when, by this host's clock, it last had nothing unread


class Merge:
    """Use it in rounds: `fetch`, then `add` what the records gave, then `release`.

    `linger_s` is how long a replayed item waits for those that flew before it, which other producers may send a
    little later. Live items never linger. `capacity` is about the most items to hold.
    """

    def __init__(self, topic: str, *, capacity: int, linger_s: float = 0.0) -> None:
        self._topic, self._capacity, self._linger_s = topic, capacity, linger_s
        self._partitions: dict[int, _Partition] = {}
        self._waiting = self._due = _NOTHING
        self._came_after_ms: dict[int, float] = {}  # the records of the last fetch, by this host's clock

    def open(self, partition: int, offset: int) -> None:
        """Takes a partition up, afresh, at the offset to which the caller has sent the consumer."""
        self.close(partition)
        self._partitions[partition] = _Partition(TopicPartition(self._topic, partition), offset)

    def close(self, partition: int) -> None:
        """Forgets a partition and its unreleased items."""
        self._partitions.pop(partition, None)
        self._waiting, self._due = (b.select(b.tags["partition"] != partition) for b in (self._waiting, self._due))

    @property
    def positions(self) -> dict[int, int]:
        """The next offset to be read from each partition."""
        return {number: partition.position for number, partition in self._partitions.items()}

    @property
    def unreleased(self) -> dict[int, int]:
        """Each partition's offset before which everything has been released."""
        offsets = self.positions
        for tags in (self._waiting.tags, self._due.tags):
            for number in np.unique(tags["partition"]).tolist():
                offsets[number] = min(offsets[number], int(tags["offset"][tags["partition"] == number].min()))
        return offsets

    @property
    def held(self) -> int:
        return len(self._waiting.tags) + self.due

    @property
    def due(self) -> int:
        """How many of the held items only wait for the next `release`."""
        return len(self._due.tags)

    @property
    def busy(self) -> bool:
        """Another round would get on at once, so the caller should not rest."""
        return self.due > 0 or self._horizon_ms() < math.inf

    async def fetch(self, consumer: AIOKafkaConsumer, timeout_s: float) -> Fetched:
        """Reads the partitions that are not too far ahead. It reads nothing while due items are left over."""
        if self.due:
            return {}
        wanted, began_s = self._wanted(), time.monotonic()
        self._came_after_ms = {number: partition.ended_ms for number, partition in self._partitions.items()}
        batches = await consumer.getmany(*(partition.tp for partition in wanted), timeout_ms=1000 * timeout_s)
        waited_s = time.monotonic() - began_s
        fetched = {tp.partition: records for tp, records in batches.items() if tp.partition in self._partitions}
        assigned = consumer.assignment()  # a rebalance may have taken some away meanwhile
        for partition in (partition for partition in wanted if partition.tp in assigned):
            records, end = fetched.get(partition.tp.partition, []), _known_end(consumer, partition.tp)
            if not records and partition.position < end:  # transaction markers take offsets, but are no records
                partition.position = max(partition.position, await consumer.position(partition.tp))
            self._note(partition, records, end, waited_s)
            if not partition.behind:
                partition.ended_ms = consumer.last_poll_timestamp(partition.tp)
        return fetched

    def add(
        self,
        items: Sequence[Any] | NDArray[Any],
        records: Sequence[ConsumerRecord],
        times_ms: ArrayLike | None = None,
        keys: ArrayLike | None = None,
    ) -> None:
        """Takes items, with the record that each came from, its own time, and a number such as its address.

        Items with one key keep their order. Without times and keys, items go strictly by arrival and partition.
        """
        if not len(records):
            return
        tags = np.zeros(len(records), _TAG)
        tags["partition"] = numbers = [record.partition for record in records]
        tags["offset"] = [record.offset for record in records]
        tags["stamp_ms"] = [record.timestamp for record in records]
        tags["arrival_ms"] = np.maximum(tags["stamp_ms"], [self._partitions[n].read_before_ms for n in numbers])
        tags["came_ms"] = np.maximum(tags["stamp_ms"], [self._came_after_ms[number] for number in numbers])
        tags["came_ms"] = np.minimum(tags["came_ms"], 1000 * time.time())
        tags["read_s"] = time.monotonic()
        tags["key"] = numbers if keys is None else keys
        tags["time_ms"] = tags["arrival_ms"] if times_ms is None else times_ms
        if times_ms is not None:
            tags["replayed"] = np.abs(tags["time_ms"] - tags["stamp_ms"]) > LIVE_MS
            # Live traffic that is up to date does not wait while another partition catches up.
            up_to_date = np.array([self._partitions[number].up_to_date for number in numbers])
            tags["arrival_ms"][up_to_date & ~tags["replayed"]] = -math.inf
        array = items if isinstance(items, np.ndarray) else np.fromiter(items, object, len(items))
        self._waiting = self._waiting.join(Batch(array, tags))

    def release(self, most: int | None = None, *, everything: bool = False) -> Batch:
        """The items whose turn has come, in order. `everything` waits for nothing, as at the end of the input."""
        if len(self._waiting.tags) and (everything or not self.due):
            self._promote(np.ones(len(self._waiting.tags), bool) if everything else self._ripe())
        batch = self._due.select(slice(most))
        self._due = self._due.select(slice(len(batch.tags), None))
        unfinished = set(self._waiting.tags["partition"].tolist()) | set(self._due.tags["partition"].tolist())
        for number, partition in self._partitions.items():
            partition.up_to_date = not partition.behind and (partition.up_to_date or number not in unfinished)
            if number in unfinished:
                offsets = batch.tags["offset"][batch.tags["partition"] == number]
                partition.released_offset = int(offsets.max(initial=partition.released_offset))
        return batch

    def release_overtaken(self) -> Batch:
        """The items at or before the last offset released from their partition.

        After these, a reader that starts at `unreleased` repeats nothing.
        """
        held = self._due.join(self._waiting) if len(self._waiting.tags) else self._due
        last_offsets = [self._partitions[number].released_offset for number in held.tags["partition"].tolist()]
        overtaken = held.tags["offset"] <= np.array(last_offsets, np.int64)
        self._waiting, self._due = held.select(~overtaken), _NOTHING
        return held.select(overtaken)

    def _note(self, partition: _Partition, records: Sequence[ConsumerRecord], end: float, waited_s: float) -> None:
        """What `fetch` learnt of a partition: the records that it gave, and the offset at which it ends."""
        if records:
            partition.position = records[-1].offset + 1
            partition.read_before_ms = partition.read_to_ms
            partition.read_to_ms = median_low([record.timestamp for record in records])
            if len(tags := self._waiting.tags):  # what came earlier cannot have arrived later
                own = tags["partition"] == partition.tp.partition
                tags["arrival_ms"][own] = np.minimum(tags["arrival_ms"][own], partition.read_to_ms)
        partition.behind = partition.position < end
        partition.awaited_s = partition.awaited_s + waited_s if partition.behind and not records else 0.0

    def _horizon_ms(self) -> float:
        """The arrival time up to which every partition has been read, but for those that are stuck."""
        awaited = (p for p in self._partitions.values() if p.behind and p.awaited_s < STUCK_S)
        return min((partition.read_to_ms for partition in awaited), default=math.inf)

    def _wanted(self) -> list[_Partition]:
        """A partition that is ahead of the others is not read while it holds its share of the capacity."""
        horizon_ms, share = self._horizon_ms(), self._capacity / max(len(self._partitions), 1)
        holding = np.bincount(self._waiting.tags["partition"], minlength=max(self._partitions, default=0) + 1).tolist()
        return [p for number, p in self._partitions.items() if p.read_to_ms <= horizon_ms or holding[number] < share]

    def _ripe(self) -> Mask:
        """Which of the waiting items need wait no longer."""
        tags, horizon_ms = self._waiting.tags, self._horizon_ms()
        replayed, arrival_ms = tags["replayed"], tags["arrival_ms"]
        # For how long after each item's arrival every partition has been read
        waited_s = (horizon_ms - arrival_ms) / 1000 if horizon_ms < math.inf else time.monotonic() - tags["read_s"]
        lingered = waited_s >= self._linger_s
        if len(tags) > self._capacity:
            lingered |= arrival_ms <= np.sort(arrival_ms)[len(tags) // 2]
        ripe: Mask = (arrival_ms <= horizon_ms) & (lingered | ~replayed)
        if not ripe.all() and len(ripe_ms := np.sort(tags["time_ms"][ripe & replayed])):
            # A replayed item takes with it those that flew shortly before it, though they arrived after it.
            next_ripe_ms = np.append(ripe_ms, math.inf)[np.searchsorted(ripe_ms, tags["time_ms"])]
            taken = replayed & (next_ripe_ms - tags["time_ms"] <= _SAME_SOURCE_MS)
            # They may be of another source, so they are taken only by whole lumps that have had time to come.
            ripe |= taken & (waited_s >= _widest_pause_s(waited_s, self._linger_s)) if self._linger_s else taken
        if not ripe.all():  # nothing overtakes an earlier item with its key, as the live end of a backlog would
            keys = np.unique(tags["key"], return_inverse=True)[1]
            first_unripe = np.full(len(tags), len(tags))
            np.minimum.at(first_unripe, keys[~ripe], np.flatnonzero(~ripe))
            ripe &= np.arange(len(tags)) < first_unripe[keys]
        return ripe

    def _promote(self, ripe: Mask) -> None:
        """Moves the ripe items to the queue of those that are due, sorted by time."""
        tags, count = self._waiting.tags, int(np.count_nonzero(ripe))
        if not count:
            return
        order = np.lexsort((tags["key"], tags["time_ms"], ~ripe))
        # Each key keeps the places that the sort gave it, and fills them in the order in which its items came.
        order[np.argsort(tags["key"][order], kind="stable")] = np.argsort(tags["key"], kind="stable")
        self._due = self._due.join(self._waiting.select(order[:count]))
        self._waiting = self._waiting.select(np.sort(order[count:]))


def _widest_pause_s(waited_s: Floats, linger_s: float) -> float:
    """A wait of a small part of `linger_s` that falls between two lumps, where the pause is longest."""
    limits_s = linger_s / 8, linger_s / 3
    waits_s = np.unique(np.append(waited_s.clip(*limits_s), limits_s))
    widest = np.diff(waits_s).argmax()
    return float(waits_s[widest : widest + 2].mean())


def _known_end(consumer: AIOKafkaConsumer, tp: TopicPartition) -> float:
    """Where a partition ended at its last fetch. An open transaction's records cannot be read yet, so do not count."""
    ends = (consumer.last_stable_offset(tp), consumer.highwater(tp))
    return next((end for end in ends if end is not None and end >= 0), math.inf)
