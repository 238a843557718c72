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
    counts = np.bincount(lines.form, minlength=len(Form)).tolist()
    for form, reason in (*FAULTS.items(), (Form.SHORT, "not_adsb")):
        if counts[form]:
            reading.dropped[reason] += counts[form]
    rows = np.flatnonzero(lines.form <= Form.CLOCKED)
    frames = lines.frames if len(rows) == len(lines.form) else lines.frames.take(rows, axis=0)
    reports, kept = sift_frames(reading.dropped, np.zeros(len(rows)), frames)
    rows = rows[kept]
    return Parsed(reports, lines.stamp[rows], _CLOCKS.take(lines.form[rows]), rows)


class TextParser:
    """With `plain`, it reads only the forms of `adsb.raw`, and keeps nothing from one line to the next."""

    def __init__(self, reading: Reading, plain: bool) -> None:
        self._reading, self._plain, self._times = reading, plain, NumberedTimes(reading)

    def parse(self, lines: Lines) -> Parsed:
        """Each step takes its lines, and marks their form, so that the next leaves them alone."""
        parts = [] if self._plain else self._loose_parts(lines)
        numbered = [frames_in(lines, self._reading)] if Form.JSON not in lines.form else self._with_json(lines)
        for part in () if self._plain else numbered:
            unix = part.clock == Clock.UNIX
            part.stamps[unix] = self._times.read(part.stamps[unix])
        if "a bad line" not in self._reading.found and (bad := np.flatnonzero(lines.form == Form.OTHER)).size:
            self._reading.found["a bad line"] = repr(lines.texts(bad[len(bad) // 2 :][:1])[0].strip()[:80])[1:]
        parsed = Parsed.joined(parts := parts + numbered)
        return parsed.take(np.argsort(parsed.rows, kind="stable")) if len(parts) > 1 else parsed

    def _with_json(self, lines: Lines) -> list[Parsed]:
        vectors = states.read(lines, self._reading.dropped)  # first, since it turns jet1090's lines into frames
        return [frames_in(lines, self._reading), vectors]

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
