import threading

import numpy as np
from threadpoolctl import threadpool_info

from shrinkwise.core import parallel


def test_threads_keep_the_order_and_the_error_state_and_leave_blas_as_it_was(monkeypatch):
    monkeypatch.setattr(parallel, "_WORTH_A_THREAD", -1)
    monkeypatch.setattr(parallel, "_THREADS", 2)
    before = threadpool_info()
    with np.errstate(divide="ignore"):
        found = list(parallel.in_parallel(lambda i: (np.log(float(i % 5)), threading.get_ident()), range(20)))
        assert [value for value, _ in found] == list(np.log(np.arange(20) % 5))
    assert len({thread for _, thread in found}) > 1
    assert threadpool_info() == before
