"""The shared folder's random worlds, and its tables with known faults."""

import runpy
from collections.abc import Iterator
from pathlib import Path

# Seeds below this were used to develop the default.
UNSEEN = 20_000


def verdict(folder: Path, seeds: range) -> dict[str, float]:
    """The share of the worlds with each fault, the mean coverage, and the error and width."""
    import pandas as pd

    worlds = runpy.run_path(str(folder / "worlds.py"))
    scores = pd.DataFrame([worlds["score"](worlds["World"].of(seed)) for seed in seeds])
    return worlds["verdict"](scores).to_dict()


def faults(folder: Path, draws: int = 30) -> Iterator[tuple[bool, str]]:
    """For each case, whether it is within its limits, and its figures."""
    cases = runpy.run_path(str(folder / "faults.py"))
    return (cases["score"](case, *limits, draws=draws) for case, limits in cases["LIMITS"].items())
