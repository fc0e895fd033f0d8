"""Spread chunks of work over the machine's cores. NumPy releases the interpreter lock in its loops."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
U = TypeVar("U")

# Beyond four, memory bandwidth and the interpreter lock leave nothing to gain.
_THREADS = min(os.cpu_count() or 1, 4)
# Quicker work than this, in seconds, loses more in passing the lock around than it gains.
_WORTH_A_THREAD = 2e-3
# A second caller, such as another Dask task, finds the cores taken and stays on its own thread.
_IN_USE = Lock()

# glibc hands freed memory back to the system, and faults it in again for the next chunk, until it has
# seen one large block freed. This block is never touched, so it costs nothing.
np.empty(30 * 2**20, np.uint8)


def in_parallel(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Map `function` over `items` in order. Threads take over once two calls in a row have been slow."""
    remaining, slow = iter(items), 0
    for item in remaining:
        start = time.thread_time()
        result = function(item)
        slow = slow + 1 if time.thread_time() - start > _WORTH_A_THREAD else 0
        yield result
        if slow == 2 and _THREADS > 1 and _IN_USE.acquire(blocking=False):
            try:
                # BLAS has threads of its own, which would fight these for the cores.
                with _thread_pools().limit(limits=1, user_api="blas"):
                    yield from _on_threads(function, remaining)
            finally:
                _IN_USE.release()


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _on_threads(function: Callable[[T], U], items: Iterator[T]) -> Iterator[U]:
    """Only a few results wait at any time."""
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(_THREADS) as pool:
        waiting: deque[Future[U]] = deque()
        for item in items:
            # The context carries NumPy's error state.
            waiting.append(pool.submit(copy_context().run, function, item))
            if len(waiting) > 2 * _THREADS:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
