import asyncio
from contextlib import suppress

from geoatf_stream import tasks


def test_a_task_that_swallows_its_cancellation_still_ends(monkeypatch):
    monkeypatch.setattr(tasks, "_CANCEL_AGAIN_S", 0.01)
    outcome = []

    async def deaf_once():
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(5)
        outcome.append("swallowed")
        await asyncio.sleep(5)
        outcome.append("ran on")

    asyncio.run(tasks.until_first(deaf_once(), asyncio.sleep(0)))
    assert outcome == ["swallowed"]
