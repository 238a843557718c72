import asyncio
from collections import Counter
from contextlib import aclosing

import pytest

from geoatf.ingest.order import join
from geoatf_stream.feed import Live, listen, sources


@pytest.fixture
def hear(monkeypatch):
    """Listens until `enough(reports)`, and gives the reports and what was dropped."""
    monkeypatch.setattr(sources, "FIRST_RETRY_S", 0.02)

    async def hear(urls, enough, live=None, **options):
        dropped, heard = Counter(), []
        async with asyncio.timeout(60), aclosing(listen(urls, dropped, live or Live(), **options)) as batches:
            async for batch in batches:
                heard.append(batch)
                if enough(join(heard)):
                    break
        return join(heard), dropped

    return hear
