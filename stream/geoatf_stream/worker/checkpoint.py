"""What a worker commits for a partition, which is all the state that it keeps outside its memory."""

from collections import deque
from typing import NamedTuple

import msgspec
from aiokafka.structs import OffsetAndMetadata

from geoatf.errors import GeoATFError
from geoatf.tracking.tracker import REBUILD_S

_VERSION = 1
_BARREN_BYTES = 256 << 20  # so much input without an anchor is not worth reading again
_MARK_MS = range(10_000, 100_000)  # a longer time between one aircraft's anchors may be a jump of its clock


class _Metadata(msgspec.Struct):
    v: int
    published: int = 0


class Checkpoint(NamedTuple):
    rebuild: int  # reading from this offset rebuilds every track
    published: int  # everything that the records before this offset gave is acknowledged

    def to_commit(self) -> OffsetAndMetadata:
        return OffsetAndMetadata(self.rebuild, msgspec.json.encode(_Metadata(_VERSION, self.published)).decode())

    @classmethod
    def from_commit(cls, commit: OffsetAndMetadata) -> "Checkpoint":
        try:
            metadata = msgspec.json.decode(commit.metadata or "", type=_Metadata)
        except msgspec.DecodeError:  # an operator has reset the offset
            return cls(commit.offset, commit.offset)
        if metadata.v > _VERSION:
            raise GeoATFError("a newer release committed this group's offsets: upgrade, or choose another --group-id")
        return cls(commit.offset, max(commit.offset, metadata.published))


class History:
    """Finds the offset from which a partition must be read again to rebuild its tracks.

    Time is measured only between two anchors of one aircraft. So a wild time, a jump, or a second receiver with
    another clock can make the answer earlier than it need be, but never too late.
    """

    def __init__(self, offset: int) -> None:
        self._marks = deque([(offset, 0)])  # an offset, and the stream time that had at least passed by then
        self._since_mark: dict[int, int] = {}
        self._barren_bytes = 0

    def skip(self, offset: int, size: int) -> None:
        """Takes the first offset and the size of records that are about to be tracked."""
        if self._barren_bytes > _BARREN_BYTES:
            self._marks, self._barren_bytes = deque([(offset, 0)]), 0
        self._barren_bytes += size

    def note(self, offsets: list[int], addresses: list[int], times_ms: list[int]) -> None:
        for offset, address, time_ms in zip(offsets, addresses, times_ms, strict=True):
            self._barren_bytes = 0
            flown_ms = time_ms - self._since_mark.setdefault(address, time_ms)
            if flown_ms in _MARK_MS:
                self._marks.append((offset, self._marks[-1][1] + flown_ms))
                self._since_mark = {address: time_ms}
            elif not 0 <= flown_ms < _MARK_MS.start:
                self._since_mark[address] = time_ms

    def rebuild_offset(self, published: int) -> int:
        marks = self._marks
        now_ms = next((passed_ms for offset, passed_ms in reversed(marks) if offset < published), 0)
        while len(marks) > 1 and now_ms - marks[1][1] >= REBUILD_S * 1000:
            marks.popleft()
        return min(marks[0][0], published)
