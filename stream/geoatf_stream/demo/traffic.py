"""The demo's input: simulated, recorded or live."""

import itertools
import math
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from geoatf.errors import GeoATFError
from geoatf.ingest import Options
from geoatf.reports import Reports
from geoatf.simulator import simulate
from geoatf_stream.api.source import Source
from geoatf_stream.feed import Live, is_url, listen
from geoatf_stream.replay import paced

_HEAD_START_S = 45  # played flat out, so that there are forecasts to see at once
_SEARCH_S = 3600  # an endless simulation that gives nothing wanted for this long never will


@dataclass
class Traffic:
    source: Source
    batches: AsyncIterator[Reports]
    dropped: Counter[str]
    files: set[Path] = field(default_factory=set)

    @property
    def label(self) -> str:
        return f"{self.source.kind.capitalize()} traffic"


def given(inputs: list[str], options: Options, live: Live, speed: float) -> Traffic:
    """Recordings, or live sources."""
    dropped: Counter[str] = Counter()
    if all(map(is_url, inputs)):
        return Traffic(Source("live"), listen(inputs, dropped, live, **vars(options)), dropped)
    if any(map(is_url, inputs)):
        raise GeoATFError("give either recordings or live sources, since their times cannot be merged")
    recording = options.open(map(Path, inputs), dropped)
    batches = paced(options.select(recording, dropped), speed)
    return Traffic(Source("recorded", speed), batches, dropped, recording.inputs)


def simulated(aircraft: int, duration_s: float | None, options: Options, speed: float) -> Traffic:
    dropped: Counter[str] = Counter()
    batch_s, found = _HEAD_START_S if math.isinf(speed) else 1, False

    def flown() -> Iterator[Reports]:
        for number, batch in enumerate(simulate(aircraft, duration_s, batch_s=batch_s)):
            if duration_s is None and not found and number * batch_s > _SEARCH_S:
                return
            yield batch

    async def played(wanted: Iterator[Reports]) -> AsyncIterator[Reports]:
        nonlocal found
        for part, pace in ((itertools.islice(wanted, _HEAD_START_S), math.inf), (wanted, speed)):
            async for batch in paced(part, pace):
                found = True
                yield batch

    return Traffic(Source("simulated", speed), played(options.select(flown(), dropped)), dropped)
