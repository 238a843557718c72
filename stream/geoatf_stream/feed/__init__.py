"""Live sources: receivers, HTTP endpoints and other Kafka topics, merged into one stream of reports."""

from collections import Counter
from collections.abc import AsyncGenerator, Sequence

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
    bbox: str | None = None,
    units: str | None = None,
    date_order: str | None = None,
    start: str = "earliest",
) -> AsyncGenerator[Reports, None]:
    """Endless batches of reports, sorted and without duplicates. A bad URL fails at once.

    Asking for a batch tells a kafka:// source that the one before is safely stored.
    """
    from geoatf.ingest.source import Options  # these load numba, which `geoatf --help` should not
    from geoatf_stream.feed.sources import merged, source_of

    options = Options.of(units=units, date_order=date_order)
    return merged(
        [source_of(url, dropped, live or Live(), kafka, bbox, options, start) for url in dict.fromkeys(urls)],
        dropped,
        bbox,
    )
