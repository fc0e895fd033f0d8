"""Pictures of a result. Importing this loads matplotlib, but nothing here changes its settings."""

import io
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shrinkwise.errors import InputError, unknown
from shrinkwise.present.plots import fit, rows, structure, style
from shrinkwise.present.plots.style import INK
from shrinkwise.present.subject import Subject

PLOTS: dict[str, tuple[str, Callable[..., list[str]]]] = {
    "lines": ("From raw to shrunk", rows.lines),
    "funnel": ("Values against precision", rows.funnel),
    "forest": ("Estimates and intervals", rows.forest),
    "shrinkage": ("Shrinkage against precision", rows.shrinkage),
    "risk": ("Error against the amount of shrinkage", fit.risk),
    "prior": ("The fitted prior over the data", fit.prior),
    "series": ("Through time", structure.series),
    "map": ("Estimates by place", structure.places),
}
"""Each plot's title, and a function that draws it and returns notes on what it left out."""


@np.errstate(all="ignore")
def plot(subject: Subject, kind: str, ax: Axes | None, unit: object = None) -> Axes:
    if not isinstance(kind, str) or kind not in PLOTS:
        raise unknown("plot", kind, PLOTS)
    if unit is not None and kind != "series":
        raise InputError('unit goes with the plot "series"')
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(layout="constrained")
    (title, draw), note = PLOTS[kind], ""
    try:
        note = "; ".join(filter(None, draw(subject, ax) if unit is None else draw(subject, ax, unit)))
    except style.NothingToShow:
        ax.text(0.5, 0.5, "No row has the values that this plot needs.", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold", pad=18 if note else 6)
    if note:
        font = style.lettered([note], [note])[1]
        ax.annotate(note, (0, 1), (0, 5), "axes fraction", "offset points", size="small", color=INK, **font)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def picture(
    subject: Subject, kind: str, suffix: str, inches: tuple[float, float] | None = None, unit: object = None
) -> bytes:
    """A plot as the contents of a file. The figure is a bare one, because pyplot would look for a screen."""
    figure, contents = Figure(inches, layout="constrained"), io.BytesIO()
    plot(subject, kind, figure.add_subplot(), unit)
    figure.savefig(contents, format=suffix, dpi=160)
    return contents.getvalue()
