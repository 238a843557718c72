"""Reads the forecasts topic into an archive. How far it has read is kept in the same folder."""

import asyncio
import time
from collections import Counter
from itertools import compress
from pathlib import Path

import msgspec
import numpy as np

from geoatf.messages import decode_forecast
from geoatf.output import output_file
from geoatf.reports import is_time, screen
from geoatf_stream.kafka.follower import Follower, FollowerMetrics, Place
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from geoatf_stream.sink.archive import Archive, open_archive
from geoatf_stream.tasks import after, until_first

_ROUND_S = 0.2
_STOP_S = 1.0  # to end a round; after that Kafka is taken to be away, and what has been read is stored without it


class SinkMetrics(FollowerMetrics):
    def __init__(self) -> None:
        super().__init__("geoatf_sink")
        self.forecasts = self.counter("forecasts", "Forecasts in finished files")


class Sink:
    def __init__(self, kafka: Kafka, folder: Path, *, start: str, flush_s: float, follow: bool) -> None:
        self.metrics, self.stopping = SinkMetrics(), asyncio.Event()
        self._kafka, self._folder, self._flush_s, self._follow = kafka, folder, flush_s, follow
        self._place_file = folder / f".{kafka.topic('forecasts')}.offsets"
        self._stored = self._read_place()
        self._input = Follower(kafka, kafka.topic("forecasts"), self.metrics, start=start, place=self._stored)
        self.health = self._input.health
        self._flushed_at, self._unflushed = time.monotonic(), 0

    async def run(self) -> None:
        """Returns when it is asked to stop or, unless it follows the topic, when that has been read."""
        with open_archive(self._folder) as archive:
            await ensure_topics(self._kafka, "forecasts")
            await until_first(self._input.run(lambda: self._copy(archive)), after(self.stopping, _STOP_S))
            self._flush(archive)

    def _read_place(self) -> Place | None:
        try:
            return msgspec.json.decode(self._place_file.read_bytes(), type=Place)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError:  # reading the whole topic again stores nothing twice
            return Place({0: 0})

    async def _copy(self, archive: Archive) -> None:
        if self._stored is None:  # with --start latest, a crash must not move the start
            self._flush(archive)
        ends = None if self._follow else await self._input.ends()
        while not self.stopping.is_set() and not (ends and self._input.has_read(ends)):
            records, dropped = await self._input.fetch(_ROUND_S), Counter[str]()
            # Nothing is awaited from here to the flush, so no fault can come between reading a record and adding it.
            forecasts = list(filter(None, (decode_forecast(record.value, dropped) for record in records)))
            timed = screen({"bad_time": is_time(np.array([forecast.time for forecast in forecasts]))}, dropped)
            new = archive.add(compress(forecasts, timed))
            self._unflushed += new
            self.metrics.count_drops(dropped + Counter(duplicate=int(timed.sum()) - new))
            if time.monotonic() > self._flushed_at + self._flush_s:
                self._flush(archive)
            await asyncio.sleep(0 if self._input.merge.busy else _ROUND_S)

    def _flush(self, archive: Archive) -> None:
        """The files first, and only then the offsets."""
        archive.flush()
        self.metrics.forecasts.inc(self._unflushed)
        self._flushed_at, self._unflushed = time.monotonic(), 0
        if (place := self._input.place).offsets and place != self._stored:
            with output_file(self._place_file, durable=True) as file:
                file.write(msgspec.json.encode(place))
            self._stored = place
