import importlib
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import shrinkwise as sw
from shrinkwise.core.parallel import in_parallel, one_blas_thread
from shrinkwise.core.rows import CHUNK_ROWS


def test_threads_keep_the_order_and_the_error_state_and_leave_blas_as_it_was(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    before = threadpool_info()
    with np.errstate(divide="ignore"):
        found = list(
            in_parallel(lambda i: (np.log(float(i % 5)), threading.get_ident()), range(50), 50 * CHUNK_ROWS)
        )
        assert [value for value, _ in found] == list(np.log(np.arange(50) % 5))
    assert threading.get_ident() not in {thread for _, thread in found}
    assert threadpool_info() == before


@pytest.mark.parametrize(("limit", "chunks", "rows"), [("1", 50, 10**7), ("2", 2, 10**5), ("2", 2000, 10**7)])
def test_no_thread_starts_under_a_limit_of_one_or_for_small_work(monkeypatch, limit, chunks, rows):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert set(in_parallel(lambda _: threading.get_ident(), range(chunks), rows)) == {threading.get_ident()}


def test_limits_on_blas_nest_and_a_fit_lifts_its_own():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    importlib.import_module("scipy.linalg")
    values = np.random.default_rng(0).normal(size=2000)
    with threadpool_limits(2, user_api="blas"):
        before = threads()
        with one_blas_thread():
            with one_blas_thread():
                pass
            assert threads() <= {1}
        assert np.isfinite(sw.shrink(sw.Normal(values, 0.5), within=np.arange(2000) % 30).lower).all()
        assert threads() == before
