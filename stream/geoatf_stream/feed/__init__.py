"""Live sources: receivers, HTTP endpoints and other Kafka topics, merged into one stream of reports."""

from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from geoatf.ingest import Options
from geoatf.reports import Reports
from geoatf_stream.feed.settings import Live, is_url
from geoatf_stream.kafka.settings import Kafka

__all__ = ["Live", "is_url", "listen"]


def listen(
    urls: Sequence[str],
    dropped: Counter[str],
    live: Live | None = None,
    *,
    kafka: Kafka | None = None,
    start: str = "earliest",
    **options: Any,
) -> AsyncGenerator[Reports, None]:
    """Batches of reports, sorted and without duplicates. A bad URL fails at once.

    `options` are the fields of `Options`. Asking for a batch tells a kafka:// source that the one before is stored.
    """
    from geoatf.ingest.selection import Selection  # these load numba, which `geoatf --help` should not
    from geoatf_stream.feed.sources import merged, source_of

    chosen = Options(**options)
    sources = [source_of(url, dropped, live or Live(), kafka, chosen, start) for url in dict.fromkeys(urls)]
    return merged(sources, dropped, Selection(chosen, dropped))
