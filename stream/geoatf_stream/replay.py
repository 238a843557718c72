"""Plays a recording back in time."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterable, Iterator

import numpy as np

from geoatf.reports import Reports

LONGEST_PAUSE_MS = 120_000  # every track has ended by then, so a longer silence is not worth waiting out

_TICK_S = 0.05


async def _read_ahead(batches: Iterator[Reports]) -> AsyncIterator[Reports]:
    """One batch ahead and off the event loop, so that opening the next file makes no pause."""
    loop = asyncio.get_running_loop()
    coming = loop.run_in_executor(None, next, batches, None)
    try:
        while (batch := await coming) is not None:
            coming = loop.run_in_executor(None, next, batches, None)
            yield batch
    finally:
        coming.cancel()


async def paced(batches: Iterable[Reports], speed: float, *, shift_to_now: bool = False) -> AsyncIterator[Reports]:
    """`batches` at `speed` times real time, or flat out at infinity.

    A jump in time takes no time, unless times are shifted to now and so must keep up with the clock.
    """
    loop = asyncio.get_running_loop()
    started_s = last_ms = None
    shift_ms = played_ms = 0
    async for batch in _read_ahead(iter(batches)):
        if not len(batch):
            continue
        if started_s is None or last_ms is None:
            started_s, last_ms = loop.time(), int(batch["time_ms"][0])
            shift_ms = round(time.time() * 1000) - last_ms if shift_to_now else 0
        steps_ms = np.diff(batch["time_ms"], prepend=last_ms)
        if not shift_to_now:
            steps_ms[np.abs(steps_ms) > LONGEST_PAUSE_MS] = 0
        due_ms = played_ms + np.cumsum(steps_ms)
        last_ms, played_ms = int(batch["time_ms"][-1]), int(due_ms[-1])
        if shift_ms:
            batch = batch.copy()
            batch["time_ms"] += shift_ms
        if math.isinf(speed):
            yield batch
            continue
        # A report never waits for a time later than that of one behind it, so a wild time holds nothing up.
        due_s = started_s + np.minimum.accumulate(due_ms[::-1])[::-1] / 1000 / speed
        sent = 0
        while sent < len(batch):
            if (early_s := due_s[sent] - loop.time()) > 0:
                await asyncio.sleep(max(early_s, _TICK_S))
            ready = max(int(np.searchsorted(due_s, loop.time(), "right")), sent + 1)
            yield batch[sent:ready]
            sent = ready
