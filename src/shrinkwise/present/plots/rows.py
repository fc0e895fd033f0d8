"""Plots that follow single rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.diagnostics.curves import funnel_limits
from shrinkwise.present.plots import style
from shrinkwise.present.plots.style import INK, RAW, RAW_MARKS, SHRUNK
from shrinkwise.present.selection import both_ends, ranked, sample
from shrinkwise.present.subject import Subject
from shrinkwise.results.estimates import Estimates, some_rows

_MOST_LINES = 150
_MOST_NAMED_LINES = 20
_MOST_TREES = 24
_MOST_POINTS = 3000
_MOST_JOINED = 60


def lines(subject: Subject, ax: Axes) -> list[str]:
    result, seen = subject.result, style.rows_where(style.observed(subject))
    at = sample(seen, _MOST_LINES)
    # The very ends of a long table are so far out that they would squash the sample.
    pool = seen if len(seen) <= 10 * _MOST_LINES else at
    named = pool if len(pool) <= _MOST_NAMED_LINES else pool[np.append(*both_ends(result.estimate[pool], 3))]
    at = np.union1d(at, named)
    raw, estimate = result.raw[at], result.estimate[at]
    size, width, alpha = (28, 0.9, 0.7) if len(at) <= 2 * _MOST_NAMED_LINES else (10, 0.6, 0.3)
    segments = [[(0, start), (1, end)] for start, end in zip(raw, estimate, strict=True)]
    ax.add_collection(LineCollection(segments, color=INK, linewidth=width, alpha=alpha))
    ax.scatter(np.zeros(len(at)), raw, size, facecolor="white", edgecolor=RAW, zorder=3)
    ax.scatter(np.ones(len(at)), estimate, size, color=SHRUNK, zorder=3)
    ax.set_xticks([0, 1], ["Raw", "Shrunk"])
    ax.set_xlim(-0.08, 1.15)
    hidden = style.value_axis(subject, ax, "y", estimate, raw)
    if subject.labels:
        _name_lines(subject, ax, named[np.argsort(result.estimate[named])])
    return [style.some_of(len(at), len(result)), hidden]


def _name_lines(subject: Subject, ax: Axes, at: Codes) -> None:
    """Write each name level with its line's end, or as near as leaves room for the others."""
    ends, gap = np.column_stack([np.ones(len(at)), subject.result.estimate[at]]), 1 / _MOST_NAMED_LINES
    (names, font), stack = style.row_names(subject, at), gap * np.arange(len(at))
    wanted = ax.transAxes.inverted().transform(ax.transData.transform(ends))[:, 1] - stack
    # The mean of pushing the names up and pushing them down.
    slack = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    heights = np.clip(slack, gap / 2, 1 - gap / 2 - stack[-1]) + stack
    leader = {"arrowstyle": "-", "color": INK, "linewidth": 0.4, "relpos": (0, 0.5), "shrinkB": 4}
    for name, end, height in zip(names, ends, heights, strict=True):
        ax.annotate(
            name, end, (1, height), textcoords="axes fraction", va="center", arrowprops=leader, **font
        )


def forest(subject: Subject, ax: Axes) -> list[str]:
    result, known = subject.result, style.rows_where(~np.isnan(ranked(subject.result)))
    split = len(known) > _MOST_TREES
    highest, lowest = both_ends(result.estimate[known], 10 if split else _MOST_TREES)
    at = known[np.append(highest, lowest[::-1])]
    shown, level = some_rows(result, at), f"{result.settings.level * 100:g}%"
    y = np.arange(len(at)) + (split & (np.arange(len(at)) >= len(at) // 2))
    ax.hlines(y, shown.lower, shown.upper, color=SHRUNK, linewidth=1.6, label=f"{level} interval")
    ax.scatter(shown.estimate, y, 26, color=SHRUNK, zorder=4, label="Shrunk")
    ax.scatter(shown.raw, y, 22, **RAW_MARKS)
    if split:
        ax.axhline(len(at) // 2, color=INK, linewidth=0.8, linestyle=":")
    labels, font = style.row_names(subject, at)
    ax.set_yticks(y, labels, **font)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(y[-1] + 0.7, -0.7)
    hidden = style.value_axis(subject, ax, "x", np.r_[shown.lower, shown.upper, shown.estimate], shown.raw)
    style.legend(ax)
    return [f"top and bottom 10 of {len(known):,}" if split else "", hidden]


def funnel(subject: Subject, ax: Axes) -> list[str]:
    at, shown, x = _by_precision(subject, ax)
    if len(at) <= _MOST_JOINED:
        ax.vlines(x, shown.raw, shown.estimate, color=INK, linewidth=0.5)
    dots, needed, level = _dots(len(at)), [*shown.estimate], f"{shown.settings.level * 100:g}%"
    ax.scatter(x, shown.raw, marker="D", facecolor="none", edgecolor=RAW, linewidth=0.7, label="Raw", **dots)
    ax.scatter(x, shown.estimate, color=SHRUNK, linewidth=0, label="Shrunk", zorder=3, **dots)
    if found := funnel_limits(shown):
        noise, centre, both = found
        across = _across(shown, noise)
        names = f"Noise alone ({level})", f"Noise and true differences ({level})"
        ax.plot(across, centre, color=INK, linewidth=0.8, zorder=2)
        for limits, dashes, name in zip(both, (":", "--"), names, strict=True):
            needed.extend(limits[:, 0])
            if np.isfinite(limits).all():
                ax.plot(across, limits.T, dashes, color=INK, linewidth=1.1, zorder=4)[0].set_label(name)
    hidden = style.value_axis(subject, ax, "y", np.array(needed), shown.raw)
    _name_extremes(subject, ax, at, x, shown.estimate)
    style.legend(ax)
    return [style.some_of(len(at), len(subject.result)), hidden]


def shrinkage(subject: Subject, ax: Axes) -> list[str]:
    at, shown, x = _by_precision(subject, ax)
    ax.scatter(x, shown.shrinkage, color=SHRUNK, linewidth=0, **_dots(len(at)))
    ends = min(shown.shrinkage.min(), 0) - 0.04, max(shown.shrinkage.max(), 1) + 0.04
    ax.set(ylabel="Shrinkage", ylim=ends)
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.grid(axis="y", linewidth=0.4)
    _name_extremes(subject, ax, at, x, shown.shrinkage)
    return [style.some_of(len(at), len(subject.result))]


def _by_precision(subject: Subject, ax: Axes) -> tuple[Codes, Estimates, Array]:
    """Some rows, and their places on an axis: precise ones on the right, on the scale that the user gave."""
    result, settings = subject.result, subject.result.settings
    at = sample(style.rows_where(style.observed(subject) & (result.rows.noise > 0)), _MOST_POINTS)
    x = _across(result, result.rows.noise[at])
    pad = max((x.max() / x.min()) ** 0.05, 1.05)
    style.log_axis(ax, "x", x.min() / pad, x.max() * pad)
    if settings.family.has_constant_variance:
        ax.set_xlabel(f"Standard error{' of the log' if settings.scale.log else ''} (more precise →)")
        ax.invert_xaxis()
    else:
        style.name_axis(ax.xaxis, f"{subject.measure.size} (more precise →)", "Size (more precise →)")
    return at, some_rows(result, at), x


def _across(result: Estimates, noise: Array) -> Array:
    return np.sqrt(noise) if result.settings.family.has_constant_variance else 1 / noise


def _dots(count: int) -> dict[str, Any]:
    crowded = count > 300
    return {"s": np.clip(250 / count**0.5, 6, 30), "alpha": 0.45 if crowded else 0.9, "rasterized": crowded}


def _name_extremes(subject: Subject, ax: Axes, at: Codes, x: Array, y: Array) -> None:
    if not subject.labels:
        return
    ends = np.unique([y.argmax(), y.argmin()])
    names, font = style.row_names(subject, at[ends])
    font |= {"bbox": {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}, "zorder": 5}
    for row, name in zip(ends, names, strict=True):
        across, up = ax.transAxes.inverted().transform(ax.transData.transform((x[row], y[row])))
        offset = 0, 10 if up < 0.08 or (up < 0.92 and row == y.argmax()) else -10
        font["ha"] = "right" if across > 0.5 else "left"
        ax.annotate(name, (x[row], y[row]), offset, textcoords="offset points", va="center", **font)
