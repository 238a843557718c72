"""Running a command's tasks together, and ending it on a signal."""

import asyncio
import faulthandler
import functools
import signal
from collections.abc import Callable, Coroutine
from typing import Any

EXIT_S = 8.0  # Docker waits 10 s after SIGTERM
_CANCEL_AGAIN_S = 3.0  # longer than any task takes to clean up


async def until_first(*coroutines: Coroutine[Any, Any, Any]) -> None:
    """Runs them until one returns or raises, and then cancels the rest."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        # Python 3.11's `wait_for` swallows a cancellation that comes together with its answer, so we repeat it.
        ended = asyncio.gather(*tasks, return_exceptions=True)
        while not ended.done():
            for task in tasks:
                task.cancel()
            await asyncio.wait([ended], timeout=_CANCEL_AGAIN_S)
    for task in done:
        task.result()


async def after(event: asyncio.Event, seconds: float) -> None:
    await event.wait()
    await asyncio.sleep(seconds)


@functools.cache  # a second call must not put the deadline off
def start_exit_deadline() -> None:
    """After `EXIT_S` the process shows what it hangs on and exits with status 1. It works even if Python is stuck."""
    faulthandler.dump_traceback_later(EXIT_S, exit=True, file=2)


def on_stop_signal(stop: Callable[[], None]) -> None:
    """Calls `stop` on SIGTERM or Ctrl-C, and gives the process `EXIT_S` to end."""
    loop = asyncio.get_running_loop()

    def handle(*_: object) -> None:
        start_exit_deadline()
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
