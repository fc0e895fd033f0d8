"""Plots against each row's precision."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.present.plots import style
from shrinkwise.present.plots.lettering import row_names
from shrinkwise.present.plots.style import INK, RAW, SHRUNK
from shrinkwise.present.selection import sample
from shrinkwise.present.subject import Subject
from shrinkwise.results.curves import funnel_limits
from shrinkwise.results.estimates import Estimates, some_rows

_MOST_POINTS = 3000
_MOST_JOINED = 60


def funnel(subject: Subject, ax: Axes) -> None:
    result = subject.result
    title, at = "Values against precision", _points(result)
    if not len(at):
        return style.nothing_to_show(ax, title)
    shown = some_rows(result, at)
    x, dots = _precision_axis(subject, shown, ax), _dots(len(at))
    if len(at) <= _MOST_JOINED:
        ax.vlines(x, shown.raw, shown.estimate, color=INK, linewidth=0.5)
    ax.scatter(x, shown.raw, marker="D", facecolor="none", edgecolor=RAW, linewidth=0.7, label="Raw", **dots)
    ax.scatter(x, shown.estimate, color=SHRUNK, linewidth=0, label="Shrunk", zorder=3, **dots)
    neck = _draw_limits(shown, ax)
    hidden = style.value_axis(subject, ax.yaxis, np.append(shown.estimate, neck), shown.raw)
    _name_ends(subject, ax, at, x, shown.estimate)
    style.legend(ax)
    return style.frame(ax, title, style.some_of(len(at), len(result)), hidden)


def shrinkage(subject: Subject, ax: Axes) -> None:
    result = subject.result
    title, at = "Shrinkage against precision", _points(result)
    if not len(at):
        return style.nothing_to_show(ax, title)
    shown = some_rows(result, at)
    x = _precision_axis(subject, shown, ax)
    ax.scatter(x, shown.shrinkage, color=SHRUNK, linewidth=0, **_dots(len(at)))
    ax.set_ylabel("Shrinkage")
    ax.set_ylim(min(shown.shrinkage.min(), 0) - 0.04, max(shown.shrinkage.max(), 1) + 0.04)
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.grid(axis="y", linewidth=0.4)
    _name_ends(subject, ax, at, x, shown.shrinkage)
    return style.frame(ax, title, style.some_of(len(at), len(result)))


def _points(result: Estimates) -> Codes:
    seen = style.observed(result)
    return sample(seen[result.rows.noise[seen] > 0], _MOST_POINTS)


def _dots(count: int) -> dict[str, Any]:
    crowded = count > 300
    return {"s": np.clip(250 / count**0.5, 6, 30), "alpha": 0.45 if crowded else 0.9, "rasterized": crowded}


def _across(result: Estimates, noise: Array) -> Array:
    return np.sqrt(noise) if result.settings.family.has_constant_variance else 1 / noise


def _precision_axis(subject: Subject, result: Estimates, ax: Axes) -> Array:
    """Precise rows go on the right, on whichever scale the user gave the precision."""
    x, settings = _across(result, result.rows.noise), result.settings
    pad = max((x.max() / x.min()) ** 0.05, 1.05)
    ends = x.min() / pad, x.max() * pad
    style.log_axis(ax.xaxis, *ends)
    if settings.family.has_constant_variance:
        of = " of the log" if settings.scale.log else ""
        ax.set(xlim=ends[::-1], xlabel=f"Standard error{of} (more precise →)")
    else:
        ax.set_xlim(ends)
        style.name_axis(ax.xaxis, f"{subject.measure.size} (more precise →)", "Size (more precise →)")
    return x


def _draw_limits(result: Estimates, ax: Axes) -> list[float]:
    """Returns the narrow end of the funnel."""
    found = funnel_limits(result)
    if found is None:
        return []
    x, level = _across(result, found.noise), f"{result.settings.level * 100:g}%"
    ax.plot(x, found.centre, color=INK, linewidth=0.8, zorder=2)
    for limits, dashes, name in (
        (found.noise_alone, ":", f"Noise alone ({level})"),
        (found.with_true_spread, "--", f"Noise and true differences ({level})"),
    ):
        if np.isfinite(limits).all():
            ax.plot(x, limits.T, color=INK, linewidth=1.1, linestyle=dashes, zorder=4)[0].set_label(name)
    return [*found.noise_alone[:, 0], *found.with_true_spread[:, 0]]


def _name_ends(subject: Subject, ax: Axes, at: Codes, x: Array, y: Array) -> None:
    if not subject.labels:
        return
    ends = np.unique([y.argmax(), y.argmin()])
    x, y, (names, font) = x[ends], y[ends], row_names(subject, at[ends])
    to_axes = ax.transData + ax.transAxes.inverted()
    backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
    for turn, (point, name) in enumerate(zip(zip(x, y, strict=True), names, strict=True)):
        across, up = to_axes.transform(point)
        above = up < 0.08 or (up < 0.92 and (point[1] == y.max() and (turn == 0 or y[0] != y[-1])))
        side = "right" if across > 0.5 else "left"
        ax.annotate(
            name,
            point,
            (0, 10 if above else -10),
            textcoords="offset points",
            ha=side,
            va="center",
            fontsize="small",
            bbox=backing,
            zorder=5,
            **font,
        )
