"""Spread chunks of work over the machine's cores. NumPy releases the interpreter lock in its loops."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, cached_property
from threading import Lock, RLock
from typing import Any, TypeVar

from shrinkwise.core.arrays import slices

T = TypeVar("T")
U = TypeVar("U")

# Beyond four, memory bandwidth and the interpreter lock leave nothing to gain.
_MOST_THREADS = 4
# On shorter arrays, threads spend their time passing the interpreter lock around.
_LEAST_CHUNK_ROWS = 2**14
# Enough that even the lightest pass outlasts the cost of handing it to a thread.
_TASK_ROWS = 2**19
# Thin products over fewer rows seldom wake BLAS's threads.
_LEAST_BLAS_ROWS = 2000
# A second caller, such as another Dask task, finds the cores taken and stays on its own thread.
_IN_USE = Lock()
# Only one thread limits BLAS at a time, so that what it restores is the user's own setting.
# It may do so again meanwhile, as SciPy may have been loaded since.
_LIMITING = RLock()


class unlocked_property(cached_property[T]):
    """Before Python 3.12, `cached_property` has one lock for all instances, so threads would take turns."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


def thread_count() -> int:
    """As OMP_NUM_THREADS says, which joblib and Dask set in their workers; or else one for each core."""
    given = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(min(int(given) if given.isdecimal() else cores, _MOST_THREADS), 1)


def in_parallel(function: Callable[[T], U], chunks: Iterable[T], rows: int) -> Iterator[U]:
    """Map `function` over `chunks` in order, on several threads if they are many and long.

    `rows` is how many they hold in all.
    """
    chunks = list(chunks)
    chunk_rows = rows // max(len(chunks), 1)
    each = max(_TASK_ROWS // max(chunk_rows, 1), 1)
    is_large = chunk_rows >= _LEAST_CHUNK_ROWS and len(chunks) > each
    if not (is_large and (threads := thread_count()) > 1 and _IN_USE.acquire(blocking=False)):
        yield from map(function, chunks)
        return
    from concurrent.futures import ThreadPoolExecutor

    tasks = [map(function, chunks[at]) for at in slices(len(chunks), each)]
    # The context carries NumPy's error state.
    context = copy_context()
    try:
        # BLAS has threads of its own, which would fight these for the cores.
        with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
            for results in pool.map(lambda task: context.copy().run(list, task), tasks):
                yield from results
    finally:
        _IN_USE.release()


@contextmanager
def one_blas_thread(rows: int = _LEAST_BLAS_ROWS) -> Iterator[None]:
    """For many thin products over so many rows, which take longer to wake BLAS's threads than to do."""
    if rows < _LEAST_BLAS_ROWS or not _LIMITING.acquire(blocking=False):
        yield
        return
    # threadpoolctl's own `limit` describes every library afresh, which takes several times as long.
    counts = {}
    try:
        for library in _blas_libraries("scipy.linalg" in sys.modules):
            if (count := library.get_num_threads() or 1) > 1:
                counts[library] = count
                library.set_num_threads(1)
        yield
    finally:
        for library, count in counts.items():
            library.set_num_threads(count)
        _LIMITING.release()


@cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    """Those loaded so far. SciPy brings a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
