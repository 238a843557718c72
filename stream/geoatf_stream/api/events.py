"""The recent events, kept once for all streams.

A stream has only a position in this log. So a slow one costs no memory and holds nothing up, and one that reconnects
carries on where it was. Events are encoded once, in batches, and a stream's filter is applied to a batch at a time.
"""

import asyncio
import re
import uuid
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple, get_args

import numpy as np

from geoatf.reports import Box, address_of

EventType = Literal["forecast", "alert", "zone"]
Place = tuple[float, float]  # lat, lon

EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)
LOG_BYTES = 128 << 20
_BATCH_EVENTS = 500
_BATCH_OVERHEAD_BYTES = 2048


class Event(NamedTuple):
    type: EventType
    message: bytes
    addresses: tuple[str, ...]
    places: list[Place]


@dataclass(frozen=True)
class Filter:
    """None is no restriction."""

    box: Box | None = None
    addresses: frozenset[str] | None = None
    types: tuple[EventType, ...] = EVENT_TYPES


def frame(event_type: str, data: bytes, event_id: str | None = None) -> bytes:
    id_line = f"id: {event_id}\n" if event_id else ""
    return f"event: {event_type}\n{id_line}data: ".encode() + data + b"\n\n"


class Batch:
    """The events from position `start` up to `end`. An event's id is the position after it."""

    def __init__(self, events: list[Event], start: int, run: str) -> None:
        self.start, self.end = start, start + len(events)
        frames = [frame(event.type, event.message, f"{run}-{start + k + 1}") for k, event in enumerate(events)]
        self.text = b"".join(frames)
        self._offsets = np.array([0, *accumulate(map(len, frames))])
        self._of_type = {name: np.array([event.type == name for event in events]) for name in EVENT_TYPES}
        # An event may have several places and addresses, so each comes with its event's index.
        places = [(k, *place) for k, event in enumerate(events) for place in event.places]
        place_event, self._lat, self._lon = np.array(places).T
        self._place_event = place_event.astype(np.intp)
        named = [(k, address_of(icao24)) for k, event in enumerate(events) for icao24 in event.addresses]
        self._address_event, self._address = np.array(named).T

    def select(self, wanted: Filter, position: int) -> bytes:
        """The text of the wanted events from `position` on."""
        if wanted == Filter():
            return self.text[self._offsets[position - self.start] :]
        keep = np.any([self._of_type[name] for name in wanted.types], axis=0)
        keep[: position - self.start] = False
        if wanted.box:
            keep &= np.bincount(self._place_event, wanted.box.holds(self._lat, self._lon)) > 0
        if wanted.addresses:
            keep &= np.bincount(self._address_event, np.isin(self._address, [*map(address_of, wanted.addresses)])) > 0
        # Neighbours are copied as one piece.
        edges = self._offsets[np.flatnonzero(np.diff(keep, prepend=False, append=False))].tolist()
        return b"".join([self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)])


class EventLog:
    def __init__(self) -> None:
        self.run = uuid.uuid4().hex[:12]  # a position means nothing to another run of the server
        self.end = 0  # the position after the last event, even one that is not in a batch yet
        self.grown = asyncio.Event()
        self._start = self._size = 0
        self._batches: list[Batch] = []
        self._pending: list[Event] = []

    def add(self, event: Event) -> None:
        self._pending.append(event)
        self.end += 1
        if len(self._pending) >= _BATCH_EVENTS:
            self.flush()

    def flush(self) -> None:
        """Makes the events since the last call available, and wakes every stream."""
        if self._pending:
            self._batches.append(Batch(self._pending, self.end - len(self._pending), self.run))
            self._pending = []
            self._size += len(self._batches[-1].text) + _BATCH_OVERHEAD_BYTES
            while self._size > LOG_BYTES:
                oldest = self._batches.pop(0)
                self._size -= len(oldest.text) + _BATCH_OVERHEAD_BYTES
                self._start = oldest.end
        self.grown.set()
        self.grown.clear()

    def break_off(self) -> None:
        """Records that messages were missed, so that no stream carries on from before now as if none were."""
        self._batches, self._pending, self._size = [], [], 0
        self._start = self.end = self.end + 1

    def holds(self, position: int) -> bool:
        return self._start <= position <= self.end

    def batch_at(self, position: int) -> Batch | None:
        """The batch with the event after a position that the log holds, or None if there is none yet."""
        k = bisect_right(self._batches, position, key=lambda batch: batch.end)
        return self._batches[k] if k < len(self._batches) else None

    def id_of(self, position: int) -> str:
        return f"{self.run}-{position}"

    def position_of(self, event_id: str) -> int:
        """-1, which the log never holds, for an id of another run."""
        match = re.fullmatch(rf"{self.run}-([0-9]{{1,18}})", event_id)
        return int(match[1]) if match else -1
