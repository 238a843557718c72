"""Reading on a second core."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from threading import Event
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made on another thread while the one before is used. None of them may be None."""
    with ThreadPoolExecutor(1, "ahead") as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def two_at_a_time(summarise: Callable[[Iterator[Item]], Result], streams: Iterable[Iterator[Item]]) -> list[Result]:
    """A summary of each stream. After an error or an interrupt, no stream is read any further."""
    ended = Event()
    with ThreadPoolExecutor(2, "survey") as threads:
        try:
            return list(threads.map(summarise, (takewhile(lambda _: not ended.is_set(), each) for each in streams)))
        finally:
            ended.set()
