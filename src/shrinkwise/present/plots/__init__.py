"""Pictures of a result. Importing this loads matplotlib."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from shrinkwise.errors import unknown
from shrinkwise.present.plots.fit import prior, risk
from shrinkwise.present.plots.precision import funnel, shrinkage
from shrinkwise.present.plots.rows import forest, lines
from shrinkwise.present.selection import Namer, namer
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column

PLOTS: dict[str, Callable[[Estimates, Axes, Namer | None], None]] = {
    draw.__name__: draw for draw in (lines, funnel, forest, shrinkage, risk, prior)
}


def plot(result: Estimates, kind: str, ax: Axes | None, label: Column) -> Axes:
    if not isinstance(kind, str) or kind not in PLOTS:
        raise unknown("plot", kind, PLOTS)
    names = None if label is None else namer(result, label)
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(layout="constrained")
    with np.errstate(all="ignore"):
        PLOTS[kind](result, ax, names)
    return ax
