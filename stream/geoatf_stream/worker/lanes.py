"""A worker's partitions, merged by report time, so that flow memory sees traffic in the order in which it flew."""

import math
from collections.abc import Collection

import numpy as np

from geoatf.rows import as_rows
from geoatf.tracking.trails import TRAIL, Trails
from geoatf.units import Ints
from geoatf_stream.worker.checkpoint import Checkpoint, History

BATCH_TRAILS = 2_000  # about a second of the slowest model, which is how long a hand-over may have to wait
_FULL_TRAILS = 1_000  # a partition that has so many waiting is not fetched
_PATIENCE_STEPS = 50  # then a partition that is offline, or all noise, stops holding up the others
_BARREN_BYTES = 256 << 20  # so much input without an anchor is not worth reading again
_ROW = np.dtype((np.void, TRAIL.itemsize))  # NumPy copies plain bytes much faster than fields

Released = tuple[Trails, Ints]  # with the Kafka timestamp of each one's record


def _join(parts: list[Trails]) -> Trails:
    return Trails(as_rows(np.concatenate([part.view(_ROW) for part in parts]).view(TRAIL)))


class Lane:
    """One partition: how far it is read, and its trails that wait for slower partitions."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.position = checkpoint.rebuild  # the next offset to read
        self.silent_until = checkpoint.published
        self.clock_ms = -math.inf
        self._history = History(checkpoint.rebuild)
        self._held = Trails(as_rows(np.empty(0, TRAIL)))  # whose `row` is their record's offset
        self._stamps_ms: Ints = np.empty(0, np.int64)  # and its Kafka timestamp
        self._released_offset = -1
        self._steps_awaited = self._barren_bytes = 0

    @property
    def rebuilding(self) -> bool:
        return self.position < self.silent_until

    @property
    def waiting(self) -> int:
        return len(self._held)

    @property
    def full(self) -> bool:
        return self.waiting >= _FULL_TRAILS

    @property
    def published(self) -> int:
        return max(int(self._held["row"][0]) if self.waiting else self.position, self.silent_until)

    def checkpoint(self) -> Checkpoint:
        """What may be committed once everything released so far is acknowledged."""
        return Checkpoint(self._history.rebuild_offset(self.published), self.published)

    def add(self, trails: Trails, offsets: Ints, stamps_ms: Ints) -> None:
        """Takes trails with the offset and timestamp of each one's record. While rebuilding it only notes them."""
        ready = trails["ready"]
        if times_ms := trails["time_ms"][ready].tolist():
            self._history.note(offsets[ready].tolist(), trails["address"][ready].tolist(), times_ms)
            self.clock_ms, self._steps_awaited, self._barren_bytes = times_ms[-1], 0, 0
        if offsets[0] >= self.silent_until:
            trails["row"] = offsets
            self._held = _join([self._held, trails]) if self.waiting else trails
            self._stamps_ms = np.concatenate([self._stamps_ms, stamps_ms])

    def advance(self, position: int, size: int) -> None:
        """Called before the `size` bytes of records that end at `position` are tracked."""
        if self._barren_bytes > _BARREN_BYTES and not self.waiting:
            self._history, self._barren_bytes = History(self.position), 0
        self.position = position
        self._barren_bytes += size

    def holds_up_others(self, lagging: bool) -> bool:
        lagging &= not self.rebuilding
        self._steps_awaited = self._steps_awaited + 1 if lagging and not self.waiting else 0
        return lagging and self._steps_awaited <= _PATIENCE_STEPS

    def waiting_times_ms(self) -> Ints:
        times_ms: Ints = self._held["time_ms"][self._held["ready"]]
        return times_ms

    def release(self, until_ms: float) -> Released:
        """The waiting trails up to a time, and always in the order in which they came."""
        if self.clock_ms <= until_ms:
            return self._pop(self.waiting)
        due = np.flatnonzero(self._held["ready"] & (self._held["time_ms"] <= until_ms))
        return self._pop(int(due[-1]) + 1 if due.size else 0)

    def finish_record(self) -> Released:
        """The rest of a record that is partly released, since a checkpoint cannot point inside one."""
        return self._pop(int(np.searchsorted(self._held["row"], self._released_offset, "right")))

    def _pop(self, count: int) -> Released:
        if count:
            self._released_offset = int(self._held["row"][count - 1])
        released = self._held[:count], self._stamps_ms[:count]
        self._held, self._stamps_ms = self._held[count:], self._stamps_ms[count:]
        return released


def release_due(lanes: dict[int, Lane], lagging: Collection[int]) -> tuple[list[Released], bool]:
    """One batch of the trails that no unread record should precede, and whether more of them are left."""
    clocks_ms = [lane.clock_ms for number, lane in lanes.items() if lane.holds_up_others(number in lagging)]
    until_ms = batch_until_ms = min(clocks_ms, default=math.inf)
    if sum(lane.waiting for lane in lanes.values()) > BATCH_TRAILS:
        times_ms = np.concatenate([lane.waiting_times_ms() for lane in lanes.values()])
        if len(times_ms) > BATCH_TRAILS:
            batch_until_ms = min(until_ms, np.partition(times_ms, BATCH_TRAILS)[BATCH_TRAILS])
    return [lane.release(batch_until_ms) for lane in lanes.values() if lane.waiting], batch_until_ms < until_ms


def merge(released: list[Released]) -> Released:
    """Several partitions' trails in time order."""
    # A running maximum keeps each partition's own order, even across a jump back in time.
    keys = [np.maximum.accumulate(trails["time_ms"] * trails["ready"]) for trails, _ in released]
    order = np.argsort(np.concatenate(keys), kind="stable")
    parts, stamps_ms = zip(*released, strict=True)
    return _join(list(parts)).take(order), np.concatenate(stamps_ms)[order]
