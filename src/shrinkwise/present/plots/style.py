"""What all the plots share. Raw values are hollow and orange, shrunken ones solid and blue."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.present.names import shortened
from shrinkwise.present.plots.lettering import lettered
from shrinkwise.present.subject import Subject
from shrinkwise.results.estimates import Estimates

# Okabe and Ito's colours, which every common kind of colour blindness tells apart.
RAW, SHRUNK, INK = "#D55E00", "#0072B2", "#444444"
_TITLE_WIDTH = 48


def frame(ax: Axes, title: str, *notes: str) -> None:
    """Give a plot its title, and under that what it leaves out."""
    note = "; ".join(filter(None, notes))
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold", pad=18 if note else 6)
    if note:
        font = lettered([note], [note])[1]
        ax.annotate(note, (0, 1), (0, 5), "axes fraction", "offset points", size="small", color=INK, **font)
    ax.spines[["top", "right"]].set_visible(False)


def nothing_to_show(ax: Axes, title: str) -> None:
    frame(ax, title)
    ax.text(0.5, 0.5, "No row has the values that this plot needs.", ha="center", transform=ax.transAxes)
    ax.set_axis_off()


def legend(ax: Axes) -> None:
    """Under the plot, where it hides no point."""
    below = ax.transAxes + ScaledTranslation(0, -0.45, ax.figure.dpi_scale_trans)
    found = ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=2 if len(ax.get_legend_handles_labels()[1]) == 4 else 3,
        frameon=False,
        fontsize="small",
        columnspacing=1,
    )
    for handle in found.legend_handles:
        if isinstance(handle, PathCollection):
            handle.set(alpha=1, sizes=[24], rasterized=False)


def some_of(shown: int, count: int) -> str:
    return f"{shown:,} of {count:,} rows" if shown < count else ""


def observed(result: Estimates) -> Codes:
    return np.flatnonzero(np.isfinite(result.rows.value + result.rows.noise))


def name_axis(axis: Axis, name: str, plain: str) -> None:
    (text,), font = lettered(shortened([" ".join(name.split())], _TITLE_WIDTH), [plain])
    axis.set_label_text(text, **font)


def value_axis(subject: Subject, axis: Axis, needed: Array, raw: Array) -> str:
    """Show all that is `needed`, and the raw values unless they are wild. Returns a note on any that are."""
    scale, ax = subject.result.settings.scale, axis.axes
    low, high = window(scale.from_user(needed), scale.from_user(raw))
    pad = 0.05 * (high - low)
    ends = scale.to_user(low - pad), scale.to_user(high + pad)
    name = "x" if axis is ax.xaxis else "y"
    if scale.log:
        log_axis(axis, *ends)
    else:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.set(**{f"{name}lim": ends})
    name_axis(axis, subject.measure.name, subject.measure.plain)
    hidden = int(((raw < ends[0]) | (raw > ends[1])).sum())
    return f"{hidden:,} raw off the scale" if hidden else ""


def window(needed: Array, raw: Array) -> tuple[float, float]:
    needed, raw = needed[np.isfinite(needed)], raw[np.isfinite(raw)]
    core = np.concatenate([needed, np.quantile(raw, [0.15, 0.85], method="nearest") if len(raw) else raw])
    low, high = core.min(), core.max()
    tame = np.append(core, raw[(low - 2 * (high - low) <= raw) & (raw <= high + 2 * (high - low))])
    pad = 0 if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1
    return tame.min() - pad, tame.max() + pad


def log_axis(axis: Axis, low: float, high: float) -> None:
    """A log scale whose ticks are plain numbers."""
    axis.axes.set(**{"xscale" if axis is axis.axes.xaxis else "yscale": "log"})
    decades = np.log10(high) - np.log10(low)
    steps = (1,) if decades > 2.5 else (1, 2, 5)
    axis.set_major_locator(
        LogLocator(subs=steps, numticks=5) if decades > 0.9 else MaxNLocator(5, steps=[1, 2, 5, 10])
    )
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_formatter(NullFormatter())
