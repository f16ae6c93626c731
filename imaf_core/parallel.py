"""Work spread over this machine's cores, with results in order and only a few held at once."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(submit: Callable[[Item], Any], items: Iterable[Item], ahead: int) -> Generator[Any, None, None]:
    """The futures of the items in turn, with at most `ahead` more submitted. Closing it cancels those."""
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > ahead:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
    finally:
        for future in pending:
            future.cancel()


def threaded_map(
    function: Callable[[Item], Value], items: Iterable[Item], threads: int | None = None
) -> Generator[Value, None, None]:
    threads = threads or usable_cores()
    pool = ThreadPoolExecutor(threads)
    try:
        for future in in_order(lambda item: pool.submit(function, item), items, 2 * threads):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def in_background(function: Callable[..., Value], *arguments: Any) -> Iterator[Future[Value]]:
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(function, *arguments)
