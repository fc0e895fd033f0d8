"""Clocks and scales."""

import os
import resource
import subprocess
import time
import tracemalloc

_BUDGET = 0.6
_MEMORY_CAP = 12 * 2**30


def seconds(work):
    """The best of several runs, or of two if they are slow."""
    times = []
    while len(times) < 2 or (sum(times) < _BUDGET and len(times) < 30):
        times.append(seconds_once(work))
        if times[0] > 5:
            break
    return min(times)


def seconds_once(work):
    start = time.perf_counter()
    reported = work()
    return reported.seconds if isinstance(reported, Reported) else time.perf_counter() - start


class Reported:
    """Returned by work that timed itself, to leave out the start of another language."""

    def __init__(self, seconds):
        self.seconds = seconds


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def process(*command, capped=False):
    """Run a command and return its output. Peers are `capped`, as some build rows × rows matrices."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_CAP, _MEMORY_CAP))

    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        timeout=600,
        # Installed packages have their bytecode, so a checkout must be let keep its own.
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""},
        preexec_fn=cap if capped else None,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def show(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
