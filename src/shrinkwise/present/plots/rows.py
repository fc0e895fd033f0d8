"""Plots that follow single rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from shrinkwise.core.arrays import Codes
from shrinkwise.present.plots import style
from shrinkwise.present.plots.lettering import row_names
from shrinkwise.present.plots.style import INK, RAW, SHRUNK
from shrinkwise.present.selection import both_ends, ranked, sample
from shrinkwise.present.subject import Subject
from shrinkwise.results.estimates import some_rows

_MOST_LINES = 150
_MOST_NAMED_LINES = 20
_MOST_TREES = 24


def lines(subject: Subject, ax: Axes) -> None:
    result = subject.result
    title, seen = "From raw to shrunk", style.observed(result)
    if not len(seen):
        return style.nothing_to_show(ax, title)
    at = sample(seen, _MOST_LINES)
    # The very ends of a long table are so far out that they would squash the sample.
    pool = seen if len(seen) <= 10 * _MOST_LINES else at
    named = pool if len(pool) <= _MOST_NAMED_LINES else pool[np.append(*both_ends(result.estimate[pool], 3))]
    at = np.union1d(at, named)
    raw, estimate, few = result.raw[at], result.estimate[at], len(at) <= 2 * _MOST_NAMED_LINES
    segments = np.stack([np.column_stack([np.full(len(at), x), y]) for x, y in enumerate((raw, estimate))], 1)
    ax.add_collection(
        LineCollection(list(segments), color=INK, linewidth=0.9 if few else 0.6, alpha=0.7 if few else 0.3)
    )
    size = 28 if few else 10
    ax.scatter(np.zeros(len(at)), raw, size, facecolor="white", edgecolor=RAW, zorder=3)
    ax.scatter(np.ones(len(at)), estimate, size, color=SHRUNK, zorder=3)
    ax.set_xticks([0, 1], ["Raw", "Shrunk"])
    ax.set_xlim(-0.08, 1.15)
    hidden = style.value_axis(subject, ax.yaxis, estimate, raw)
    if subject.labels:
        _name_ends(subject, ax, named)
    return style.frame(ax, title, style.some_of(len(at), len(result)), hidden)


def forest(subject: Subject, ax: Axes) -> None:
    result = subject.result
    title, known = "Estimates and intervals", np.flatnonzero(~np.isnan(ranked(result)))
    if not len(known):
        return style.nothing_to_show(ax, title)
    split = len(known) > _MOST_TREES
    highest, lowest = both_ends(result.estimate[known], 10 if split else _MOST_TREES)
    at = known[np.append(highest, lowest[::-1])]
    shown, level = some_rows(result, at), f"{result.settings.level * 100:g}%"
    y = np.arange(len(at)) + (split & (np.arange(len(at)) >= len(at) // 2))
    ax.hlines(y, shown.lower, shown.upper, color=SHRUNK, linewidth=1.6, label=f"{level} interval")
    ax.scatter(shown.estimate, y, 26, color=SHRUNK, zorder=4, label="Shrunk")
    ax.scatter(shown.raw, y, 22, marker="D", facecolor="white", edgecolor=RAW, zorder=3, label="Raw")
    if split:
        ax.axhline(len(at) // 2, color=INK, linewidth=0.8, linestyle=":")
    labels, font = row_names(subject, at)
    ax.set_yticks(y, labels, fontsize="small", **font)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(y[-1] + 0.7, -0.7)
    hidden = style.value_axis(
        subject, ax.xaxis, np.hstack([shown.lower, shown.upper, shown.estimate]), shown.raw
    )
    style.legend(ax)
    return style.frame(ax, title, f"top and bottom 10 of {len(known):,}" if split else "", hidden)


def _name_ends(subject: Subject, ax: Axes, at: Codes) -> None:
    """Write each name level with its line's end, or as near as leaves room for the others."""
    values, (names, font) = subject.result.estimate[at], row_names(subject, at)
    to_axes = ax.transData + ax.transAxes.inverted()
    order, gap = np.argsort(values), 1 / _MOST_NAMED_LINES
    wanted = to_axes.transform(np.column_stack([np.ones(len(values)), values[order]]))[:, 1]
    stack = gap * np.arange(len(values))
    # The mean of pushing the names up and pushing them down.
    slack = (np.maximum.accumulate(wanted - stack) + np.minimum.accumulate((wanted - stack)[::-1])[::-1]) / 2
    heights = np.clip(slack, gap / 2, 1 - gap / 2 - stack[-1]) + stack
    leader = {"arrowstyle": "-", "color": INK, "linewidth": 0.4, "relpos": (0, 0.5), "shrinkB": 4}
    for row, height in zip(order, heights, strict=True):
        ax.annotate(
            names[row],
            (1, values[row]),
            (1, height),
            textcoords="axes fraction",
            va="center",
            fontsize="small",
            arrowprops=leader,
            **font,
        )
