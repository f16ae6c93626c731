"""Work spread over a Dask cluster, with results in order."""

from __future__ import annotations

import logging
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from typing import TypeVar

from .errors import InputError
from .events import Feedback
from .parallel import in_order

Item = TypeVar("Item")
Value = TypeVar("Value")

_CONNECT_SECONDS = 10
_AHEAD_PER_THREAD = 4


def worker_threads() -> int:
    """The threads that the worker running this task was given: its share of its machine."""
    from distributed import get_worker

    return int(get_worker().state.nthreads)


def ordered_map(
    function: Callable[[Item], Value], items: Iterable[Item], scheduler: str, feedback: Feedback | None = None
) -> Generator[Value, None, None]:
    """Dask runs an item again elsewhere if its worker dies."""
    feedback = feedback or Feedback()
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            'A scheduler needs Dask. Install IMAF with its extra: pip install ".[dask]".'
        ) from None
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            "No Dask scheduler answers at {address}. Check the address.", address=scheduler
        ) from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            feedback.warn("The cluster has no workers yet. Waiting for one.")
        ahead = _AHEAD_PER_THREAD * max(threads, 2)
        with closing(
            in_order(lambda item: client.submit(function, item, pure=False), items, ahead)
        ) as futures:
            for future in futures:
                while not future.done():
                    feedback.check_cancelled()
                    with suppress(TimeoutError):
                        future.exception(timeout=0.5)
                try:
                    yield future.result()
                except KilledWorker:
                    raise InputError(
                        "Several of the cluster's workers died on the same task. Give them more memory."
                    ) from None
