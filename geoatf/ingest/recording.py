"""Any number of inputs as one stream of reports in time order."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from geoatf.errors import GeoATFError
from geoatf.ingest import order
from geoatf.ingest.clock import EPOCH_MS, receiver_time
from geoatf.ingest.duplicates import Deduplicator
from geoatf.ingest.files import Finder, blaming
from geoatf.ingest.reasons import REASONS, why_nothing
from geoatf.ingest.source import Options, Reading, Source
from geoatf.reports import Reports

_SMALL_BYTES = 1 << 20  # files this small come by the thousand, and are sorted together
_STALEST_MS = 330_000  # OpenSky repeats a position for 300 s, so a row may lie that far behind its place


class NothingUsableError(GeoATFError):
    """The input was read to its end and gave no report."""


class Recording:
    """Files, folders, archives and `-` for stdin. Making one checks that each is in a known format.

    Iterating gives batches of reports, sorted and without duplicates, and counts the rest in `dropped`.
    """

    def __init__(self, paths: Iterable[str | Path], dropped: Counter[str], options: Options | None = None) -> None:
        self._dropped, self._options = dropped, options or Options()
        finder = Finder(lambda: Path(self._scratch.name))
        for path in [paths] if isinstance(paths, str | Path) else paths:
            finder.add(Path(path))
        if not finder.sources:
            raise GeoATFError("no recording was named")
        self.sources, self.skipped = finder.sources, finder.skipped
        self._epoch_ms, self._count = EPOCH_MS, 0
        self._pipes: dict[int, Iterator[Reports]] = {}

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="geoatf-")

    @property
    def inputs(self) -> set[Path]:
        """The files that are read."""
        return {source.origin for source in self.sources}

    @property
    def expected(self) -> float | None:
        """How many reports there will be in all, to judge by those so far. None for a pipe."""
        done = sum(source.done * source.size for source in self.sources)
        if not done or not all(source.size for source in self.sources):
            return None
        return self._count * sum(source.size for source in self.sources) / done

    def __iter__(self) -> Iterator[Reports]:
        self._set_epoch()
        small = [source for source in self.sources if 0 < source.size < _SMALL_BYTES]
        groups = [[source] for source in self.sources if not 0 < source.size < _SMALL_BYTES] + [small] * bool(small)
        if len(groups) == 1:
            batches = self._ordered(groups[0])
        else:
            batches = order.merge(
                [(0 if group is small else self._start_ms(group[0]), self._ordered(group)) for group in groups]
            )
        before, self._count = self._dropped.copy(), 0
        for batch in map(Deduplicator(self._dropped), order.drop_wild(batches, self._dropped)):
            self._count += len(batch)
            if len(batch):
                yield batch
        if not self._count:
            name = self.sources[0].name if len(self.sources) == 1 else "the input"
            why, example = why_nothing(self._dropped - before), self.sources[0].found.get("a bad line")
            such_as = f", such as {example}" if example and why.endswith(REASONS["bad_line"]) else ""
            raise NothingUsableError(f"nothing in {name} can be used: {why}{such_as}")

    def _read(self, source: Source, dropped: Counter[str]) -> Iterator[Reports]:
        """A source's reports in its own order, timed in Unix milliseconds."""
        reading = Reading(self._options, dropped, source.found)
        with blaming(source.name):
            content = source.open()
            if content.compression:
                source.found["compression"] = content.compression
            batches = source.format.read(content, reading)
            for batch in receiver_time(batches, reading) if source.format.receiver_clock else batches:
                if source.format.receiver_clock and dropped is self._dropped:
                    source.done = min(content.consumed / max(source.size, 1), 1)
                yield batch

    def _shifted(self, source: Source) -> Iterator[Reports]:
        for batch in self._pipes.pop(id(source), None) or self._read(source, self._dropped):
            if source.format.receiver_clock:
                batch["time_ms"] += self._epoch_ms - EPOCH_MS
            yield batch

    def _ordered(self, group: Sequence[Source]) -> Iterator[Reports]:
        def progress(done: float) -> None:
            for source in group:
                source.done = done

        first = group[0]
        if len(group) == 1 and first.format.receiver_clock:
            return order.sort_nearby(self._shifted(first))
        if first.format.by_arrival and not first.size:
            return order.sort_nearby(order.drop_wild(self._shifted(first), self._dropped))
        return order.sort_all(chain.from_iterable(map(self._shifted, group)), progress)

    def _set_epoch(self) -> None:
        clocked = [source for source in self.sources if source.format.receiver_clock]
        if self._options.start_s is None:
            return
        if not clocked:
            raise GeoATFError(
                "--clock-start is for Beast and AVR files, which have no date. This input has its own times"
            )
        starts = [order.first_ms(batch["time_ms"]) for batch in map(self._peek, clocked) if len(batch)]
        self._epoch_ms = EPOCH_MS + round(self._options.start_s * 1000) - min(starts, default=EPOCH_MS)

    def _peek(self, source: Source) -> Reports:
        """A source's first batch. A pipe cannot be opened again, so it is kept open."""
        batches = self._read(source, Counter() if source.size else self._dropped)
        first = next((batch for batch in batches if len(batch)), order.join([]))
        if not source.size:
            self._pipes[id(source)] = chain([first], batches)
        return first

    def _start_ms(self, source: Source) -> int:
        """A time that none of a source's reports precedes, found without keeping the file open."""
        if not source.size:
            return 0
        first = self._peek(source)
        times = first["time_ms"]
        if source.format.receiver_clock:
            return int(times.min(initial=2**60)) + self._epoch_ms - EPOCH_MS - order.JUMP_MS
        in_order = np.count_nonzero(times < np.maximum.accumulate(times) - _STALEST_MS) <= len(times) // 100
        interleaved = np.count_nonzero(np.diff(first["address"])) > len(times) // 4
        if in_order and interleaved:
            return int(times.min()) - _STALEST_MS
        return min((int(batch["time_ms"].min(initial=2**60)) for batch in self._read(source, Counter())), default=0)
