"""What a worker commits for a partition, which is all the state that it keeps outside its memory."""

from typing import NamedTuple

import msgspec
from aiokafka.structs import OffsetAndMetadata

from geoatf.errors import GeoATFError

_VERSION = 1


class _Metadata(msgspec.Struct):
    v: int
    published: int = -1
    topic: str = ""  # to which the forecasts went


def _metadata(commit: OffsetAndMetadata) -> _Metadata | None:
    """None if there is no commit, or it is not a worker's, as after an operator has reset the offset."""
    try:
        return msgspec.json.decode(commit.metadata or "", type=_Metadata)
    except msgspec.DecodeError:
        return None


def topic_written(commit: OffsetAndMetadata) -> str | None:
    """The forecasts topic that a worker's commit names, which is empty for the first release's."""
    metadata = _metadata(commit)
    return metadata.topic if metadata and metadata.published >= 0 else None


class Checkpoint(NamedTuple):
    rebuild: int  # reading from this offset rebuilds every track
    published: int  # everything that the records before this offset gave is acknowledged

    def to_commit(self, topic: str) -> OffsetAndMetadata:
        return OffsetAndMetadata(self.rebuild, msgspec.json.encode(_Metadata(_VERSION, self.published, topic)).decode())

    @classmethod
    def from_commit(cls, commit: OffsetAndMetadata) -> "Checkpoint":
        metadata = _metadata(commit) or _Metadata(_VERSION)
        if metadata.v > _VERSION:
            raise GeoATFError("a newer release committed this group's offsets: upgrade the worker")
        return cls(commit.offset, max(commit.offset, metadata.published))
