"""Spread chunks of work over the machine's cores. NumPy releases the interpreter lock in its loops."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

# Beyond four, memory bandwidth and the interpreter lock leave nothing to gain.
_THREADS = min(os.cpu_count() or 1, 4)


def in_parallel(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Map `function` over `items` in order, with only a few results waiting at any time."""
    items = list(items)
    threads = min(len(items), _THREADS)
    if threads < 2:
        yield from map(function, items)
        return

    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[U]] = deque()
        for item in items:
            # The context carries NumPy's error state.
            waiting.append(pool.submit(copy_context().run, function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
