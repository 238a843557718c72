"""Any number of inputs as one stream of reports in time order."""

import os
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from geoatf.errors import GeoATFError
from geoatf.ingest import captures, order
from geoatf.ingest.ahead import one_ahead, two_at_a_time
from geoatf.ingest.clock import ReceiverClock, timed
from geoatf.ingest.content import Content
from geoatf.ingest.duplicates import Deduplicator
from geoatf.ingest.files import Finder, Source, blaming
from geoatf.ingest.options import Options
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.ingest.reasons import REASONS, why_nothing
from geoatf.ingest.times import parse_time
from geoatf.output import temporary
from geoatf.reports import Reports, screen

_SMALL_BYTES = 1 << 20  # files this small come by the thousand, and are sorted together
_TOGETHER_BYTES = 1 << 28  # so are larger ones with their own dates, if this is all there is


class NothingUsableError(GeoATFError):
    """The input was read to its end and gave no report."""


class Recording:
    """Files, folders, archives, `-` for stdin, and tables. Making one checks that each is in a known format.

    Iterating gives batches of reports, sorted and without duplicates, and counts the rest in `dropped`.
    """

    def __init__(self, sources: Any, dropped: Counter[str], options: Options | None = None) -> None:
        self._dropped, self._options = dropped, options or Options()
        finder = Finder(lambda: self._scratch)
        for source in sources if isinstance(sources, list | tuple | set | Iterator) else [sources]:
            if isinstance(source, str | os.PathLike):
                finder.add(Path(source))
            else:
                finder.add_table(source)
        if not finder.sources:
            raise GeoATFError("no recording was named")
        self.sources, self.skipped = finder.sources, finder.skipped
        self._count = 0
        # By the `id` of each source with only a receiver's clock: what to add to that, and where it then begins.
        self._shifts_ms: dict[int, int] = {}
        self._starts_ms: dict[int, int] = {}
        self._pipes: dict[int, Iterator[Reports]] = {}

    @cached_property
    def _scratch(self) -> Path:
        """A folder that lasts as long as this object."""
        stack = ExitStack()
        weakref.finalize(self, stack.close)
        return stack.enter_context(temporary(Path(mkdtemp(prefix="geoatf-"))))

    @property
    def inputs(self) -> set[Path]:
        """The files that are read."""
        return {source.origin for source in self.sources if source.origin}

    @property
    def expected(self) -> float | None:
        """How many reports there will be in all, to judge by those so far. None for a pipe."""
        done = sum(source.done * source.size for source in self.sources)
        if not done or not all(source.size for source in self.sources):
            return None
        return self._count * sum(source.size for source in self.sources) / done

    def __iter__(self) -> Iterator[Reports]:
        self._line_up()
        few = sum(source.size for source in self.sources) < _TOGETHER_BYTES
        together, groups = [], []
        for source in self.sources:
            if 0 < source.size < _SMALL_BYTES or (source.size and few and source.format.clock != Clock.TICKS):
                together.append(source)
            else:
                groups.append([source])
        groups += [together] * bool(together)
        if len(groups) == 1:
            batches = self._ordered(groups[0])
        else:
            starts_ms = self._earliest_ms([group[0] for group in groups if group is not together])
            batches = order.merge([(starts_ms.get(id(group[0]), 0), self._ordered(group)) for group in groups])
        before, self._count = self._dropped.copy(), 0
        for batch in map(Deduplicator(self._dropped), order.drop_wild(batches, self._dropped)):
            self._count += len(batch)
            if len(batch):
                yield batch
        if not self._count:
            name = self.sources[0].name if len(self.sources) == 1 else "the input"
            why, found = why_nothing(self._dropped - before), self.sources[0].found
            examples = {REASONS["bad_line"]: found.get("a bad line"), REASONS["bad_reply"]: found.get("a bad reply")}
            such_as = "".join(
                f", such as {example}" for end, example in examples.items() if example and why.endswith(end)
            )
            raise NothingUsableError(f"nothing in {name} can be used: {why}{such_as}")

    def _read(self, source: Source, dropped: Counter[str]) -> Iterator[Reports]:
        """A source's reports in its own order, timed in Unix milliseconds."""
        reading = Reading(self._options, dropped, source.found)
        with blaming(source.name):
            content = source.open()
            if compression := isinstance(content, Content) and content.compression:
                source.found["compression"] = compression
            batches = (
                _with_clock(parsed, source.format.clock, dropped) for parsed in source.format.read(content, reading)
            )
            if source.format.clock != Clock.TICKS:
                yield from (timed(parsed.reports, parsed.stamps, dropped) for parsed in batches)
                return
            given = self._options.clock_start is not None
            source.found["date"] = "from --clock-start" if given else "none, so 2000-01-01 (see --clock-start)"
            for batch in _by_receiver_clock(batches, reading):
                if dropped is self._dropped:
                    source.done = min(content.consumed / max(source.size, 1), 1)
                yield batch

    def _shifted(self, source: Source) -> Iterator[Reports]:
        for batch in self._pipes.pop(id(source), None) or self._read(source, self._dropped):
            if shift_ms := self._shifts_ms.get(id(source)):
                batch["time_ms"] += shift_ms
            yield batch

    def _ordered(self, group: Sequence[Source]) -> Iterator[Reports]:
        def progress(done: float) -> None:
            for source in group:
                source.done = done

        first = group[0]
        if len(group) == 1 and first.format.clock == Clock.TICKS:
            return order.sort_nearby(self._shifted(first))
        if first.format.by_arrival and not first.size:
            return order.sort_nearby(order.drop_wild(self._shifted(first), self._dropped))
        runs = order.in_runs(chain.from_iterable(map(self._shifted, group)))
        # Only this thread can be interrupted while it waits for a pipe, and a table may be tied to it.
        files = all(source.size and source.origin for source in group)
        return order.sort_all(one_ahead(runs) if files else runs, progress)

    def _line_up(self) -> None:
        """Puts the sources that have only a receiver's clock on one time, which begins at `clock_start` if given."""
        clocked = [source for source in self.sources if source.format.clock == Clock.TICKS]
        start, stored = self._options.clock_start, [source for source in clocked if source.size]
        if start is not None and not clocked:
            raise GeoATFError(
                "--clock-start is for Beast and AVR files, which have no date. This input has its own times"
            )
        self._shifts_ms, self._starts_ms = dict.fromkeys(map(id, clocked), 0), {}
        if len(stored) > 1:
            surveys = two_at_a_time(captures.survey, (self._read(source, Counter()) for source in stored))
            found = {id(source): capture for source, capture in zip(stored, surveys, strict=True) if capture}
            self._shifts_ms.update(zip(found, captures.shifts_ms(list(found.values())), strict=True))
            self._starts_ms = {key: capture.first_ms + self._shifts_ms[key] for key, capture in found.items()}
        if start is not None:
            for source in clocked:
                if id(source) not in self._starts_ms and len(batch := self._peek(source)):
                    self._starts_ms[id(source)] = order.first_ms(batch["time_ms"])
            by_ms = round(parse_time(start) * 1000) - min(self._starts_ms.values(), default=0)
            self._shifts_ms = {key: shift_ms + by_ms for key, shift_ms in self._shifts_ms.items()}
            self._starts_ms = {key: start_ms + by_ms for key, start_ms in self._starts_ms.items()}

    def _peek(self, source: Source) -> Reports:
        """A source's first batch. A pipe cannot be opened again, so it is kept open."""
        batches = self._read(source, Counter() if source.size else self._dropped)
        first = next((batch for batch in batches if len(batch)), order.join([]))
        if not source.size:
            self._pipes[id(source)] = chain([first], batches)
        return first

    def _earliest_ms(self, sources: Sequence[Source]) -> dict[int, int]:
        """By the `id` of each stored source, a time that none of its reports precedes. No file is kept open."""
        stored = [source for source in sources if source.size]
        dated = [source for source in stored if source.format.clock != Clock.TICKS]
        least_ms = two_at_a_time(_least_ms, (self._read(source, Counter()) for source in dated))
        by_ticks = {id(source): self._starts_ms.get(id(source), 0) - order.JUMP_MS for source in stored}
        return by_ticks | dict(zip(map(id, dated), least_ms, strict=True))


def _least_ms(batches: Iterator[Reports]) -> int:
    return min((int(batch["time_ms"].min(initial=2**60)) for batch in batches), default=0)


def _with_clock(parsed: Parsed, clock: Clock, dropped: Counter[str]) -> Parsed:
    """A file is timed by a receiver's ticks or by dates, never by both. Its local times are taken as UTC."""
    usable = (parsed.clock != Clock.NONE) & ((parsed.clock == Clock.TICKS) == (clock == Clock.TICKS))
    return parsed.where(screen({"no_time": usable}, dropped))


def _by_receiver_clock(batches: Iterator[Parsed], reading: Reading) -> Iterator[Reports]:
    clock = ReceiverClock(reading)
    for reports in map(clock.push, batches):
        if clock.mixed:
            raise GeoATFError(
                f"its clock jumps back {clock.resets} times in {clock.count} frames, so it mixes the clocks of several "
                "receivers. Record each receiver by itself, or record with Unix times"
            )
        yield reports
    yield clock.push(Parsed.joined([]), final=True)
    if clock.resets:
        reading.found["clock resets"] = str(clock.resets)
