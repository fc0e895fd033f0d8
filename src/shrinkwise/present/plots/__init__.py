"""Pictures of a result. Importing this loads matplotlib, but nothing here changes its settings."""

import io
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shrinkwise.errors import InputError, unknown
from shrinkwise.present.plots.fit import prior, risk
from shrinkwise.present.plots.precision import funnel, shrinkage
from shrinkwise.present.plots.rows import forest, lines
from shrinkwise.present.plots.structure import places, series
from shrinkwise.present.subject import Subject

PLOTS: dict[str, Callable[[Subject, Axes], None]] = {
    "lines": lines,
    "funnel": funnel,
    "forest": forest,
    "shrinkage": shrinkage,
    "risk": risk,
    "prior": prior,
    "series": series,
    "map": places,
}


def plot(subject: Subject, kind: str, ax: Axes | None, unit: object = None) -> Axes:
    if not isinstance(kind, str) or kind not in PLOTS:
        raise unknown("plot", kind, PLOTS)
    if unit is not None and kind != "series":
        raise InputError('unit goes with the plot "series"')
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(layout="constrained")
    with np.errstate(all="ignore"):
        if kind == "series":
            series(subject, ax, unit)
        else:
            PLOTS[kind](subject, ax)
    return ax


def picture(
    subject: Subject, kind: str, suffix: str, inches: tuple[float, float] | None = None, unit: object = None
) -> bytes:
    """A plot as the contents of a file. The figure is a bare one, because pyplot would look for a screen."""
    figure, contents = Figure(inches, layout="constrained"), io.BytesIO()
    plot(subject, kind, figure.add_subplot(), unit)
    figure.savefig(contents, format=suffix, dpi=160)
    return contents.getvalue()
