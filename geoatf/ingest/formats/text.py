"""Lines of text. Each is read by its own form, so one input may mix frames, state vectors, SBS and JSON replies."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from geoatf.frames import sift_frames
from geoatf.ingest.formats import states
from geoatf.ingest.formats.scan import Form, Lines
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.ingest.times import NumberedTimes

if TYPE_CHECKING:
    from geoatf.ingest.formats.loose import LooseParser

FAULTS = {Form.TRUNCATED: "truncated_frame", Form.OTHER: "bad_line", Form.TOO_LONG: "line_too_long"}
FRAME_PATTERN = (
    r"(?i)(?:^|[^0-9a-z.])(?P<frame>1a33[0-9a-f]{42}|1a32[0-9a-f]{28}|[0-9a-f]{28}|[0-9a-f]{14})(?:[^0-9a-z.]|$)"
)

_CLOCKS = np.array([Clock.UNIX, Clock.NONE, Clock.TICKS], np.uint8)  # of the forms TIMED, UNTIMED and CLOCKED
_LONGEST_BARE_LINE = 34  # *hex; and a line break
_SHORTEST_LOOSE_LINE = 20  # a header or a prompt is no cause to load Arrow


def frames_in(lines: Lines, reading: Reading) -> Parsed:
    """The reports of the lines that hold a frame. The lines that nothing has read are counted."""
    rows, frames = np.flatnonzero(lines.form <= Form.CLOCKED.value), lines.frames
    if len(rows) < len(frames):
        counts, frames = np.bincount(lines.form, minlength=len(Form)).tolist(), frames.take(rows, axis=0)
        for form, reason in (*FAULTS.items(), (Form.SHORT, "not_adsb")):
            if counts[form]:
                reading.dropped[reason] += counts[form]
    reports, kept = sift_frames(reading.dropped, np.zeros(len(rows)), frames)
    rows = rows.take(kept)
    return Parsed(reports, lines.stamp.take(rows), _CLOCKS.take(lines.form.take(rows)), rows)


def _in_order(parts: list[Parsed]) -> Parsed:
    parsed = Parsed.joined(parts)
    return parsed if any(parsed is part for part in parts) else parsed.take(np.argsort(parsed.rows, kind="stable"))


class TextParser:
    """With `plain`, it reads only the forms of `adsb.raw`, and keeps nothing from one line to the next."""

    def __init__(self, reading: Reading, plain: bool) -> None:
        self._reading, self._plain, self._times = reading, plain, NumberedTimes(reading)

    def parse(self, lines: Lines) -> Parsed:
        """Each step takes its lines, and marks their form, so that the next leaves them alone."""
        return _in_order(self._own_parts(lines)) if self._plain else self._parse_any(lines)

    def _parse_any(self, lines: Lines) -> Parsed:
        loose, own = self._loose_parts(lines), self._own_parts(lines)
        for part in own:
            unix = part.clock == Clock.UNIX.value
            part.stamps[unix] = self._times.read(part.stamps[unix])
        if "a bad line" not in self._reading.found and (bad := np.flatnonzero(lines.form == Form.OTHER.value)).size:
            self._reading.found["a bad line"] = repr(lines.texts(bad[len(bad) // 2 :][:1])[0].strip()[:80])[1:]
        return _in_order(loose + own)

    def _own_parts(self, lines: Lines) -> list[Parsed]:
        # JSON comes first, since reading it turns jet1090's lines into frames.
        parts = [states.read(lines, self._reading.dropped)] if Form.JSON.value in lines.form else []
        return [*parts, frames_in(lines, self._reading)]

    def _loose_parts(self, lines: Lines) -> list[Parsed]:
        form, sizes = lines.form, np.diff(lines.offsets)
        wordy = (form == Form.UNTIMED) & (sizes > _LONGEST_BARE_LINE)
        unread = ((form == Form.OTHER) | (form == Form.TRUNCATED)) & (sizes >= _SHORTEST_LOOSE_LINE)
        parts = self._loose.parse(lines, rows) if (rows := np.flatnonzero(wordy | unread)).size else []
        if self._reading.live and (others := states.others(lines)).size:
            parts += self._loose.parse_json(lines, others)
        return parts

    @cached_property
    def _loose(self) -> "LooseParser":
        from geoatf.ingest.formats.loose import LooseParser

        return LooseParser(self._reading)
