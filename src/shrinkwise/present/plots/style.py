"""What all the plots share: colours, axes and lettering."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation

from shrinkwise.core.arrays import Array, Codes, Mask
from shrinkwise.present.names import shortened
from shrinkwise.present.subject import Subject

# Okabe and Ito's colours, which every common kind of colour blindness tells apart.
RAW, SHRUNK, INK = "#D55E00", "#0072B2", "#444444"
RAW_MARKS: dict[str, Any] = {
    "marker": "D",
    "facecolor": "white",
    "edgecolor": RAW,
    "zorder": 3,
    "label": "Raw",
}
NAME_WIDTH, _TITLE_WIDTH = 28, 48


class NothingToShow(Exception):
    """No row has the values that a plot needs."""


def rows_where(usable: Mask) -> Codes:
    if not usable.any():
        raise NothingToShow
    return np.flatnonzero(usable)


def observed(subject: Subject) -> Mask:
    return np.isfinite(subject.result.rows.value + subject.result.rows.noise)


def some_of(shown: int, count: int) -> str:
    return f"{shown:,} of {count:,} rows" if shown < count else ""


def legend(ax: Axes) -> None:
    """Under the plot, where it hides no point."""
    found = ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + ScaledTranslation(0, -0.45, ax.figure.dpi_scale_trans),
        ncols=2 if len(ax.get_legend_handles_labels()[1]) == 4 else 3,
        frameon=False,
        fontsize="small",
        columnspacing=1,
    )
    for handle in found.legend_handles:
        if isinstance(handle, PathCollection):
            handle.set(alpha=1, sizes=[24], rasterized=False)


def value_axis(subject: Subject, ax: Axes, name: Literal["x", "y"], needed: Array, raw: Array) -> str:
    """Show all that is `needed`, and the raw values unless they are wild. Returns a note on any that are."""
    scale, axis = subject.result.settings.scale, ax.xaxis if name == "x" else ax.yaxis
    low, high = window(scale.from_user(needed), scale.from_user(raw))
    ends = scale.to_user(low - 0.05 * (high - low)), scale.to_user(high + 0.05 * (high - low))
    if scale.log:
        log_axis(ax, name, *ends)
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


def log_axis(ax: Axes, name: Literal["x", "y"], low: float, high: float) -> None:
    """A log scale whose ticks are plain numbers."""
    ax.set(**{f"{name}scale": "log", f"{name}lim": (low, high)})
    axis, decades = ax.xaxis if name == "x" else ax.yaxis, np.log10(high) - np.log10(low)
    powers = LogLocator(subs=(1,) if decades > 2.5 else (1, 2, 5), numticks=5)
    axis.set_major_locator(powers if decades > 0.9 else MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: f"{value:,g}")
    axis.set_minor_formatter(NullFormatter())


def name_axis(axis: Axis, name: str, plain: str) -> None:
    (text,), font = lettered(shortened([" ".join(name.split())], _TITLE_WIDTH), [plain])
    axis.set_label_text(text, **font)


def row_names(subject: Subject, at: Codes) -> tuple[list[str], dict[str, Any]]:
    names, font = lettered(subject.names(at, NAME_WIDTH), subject.row_names(at))
    return names, font | {"fontsize": "small"}


def lettered(texts: Sequence[str], substitutes: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """The user's texts, and the properties that draw them as they are: a dollar sign is no formula.

    Any script finds a font that has it. A text that no font can draw gets its substitute.
    """
    families, missing = list(rcParams["font.family"]), set("".join(texts))
    for family in families:
        missing -= _drawn_by(font_manager.findfont(font_manager.FontProperties(family=[family])), missing)
    installed = font_manager.fontManager.ttflist if missing else []
    for font in sorted(installed, key=lambda each: ("Sans" not in each.name, each.name)):
        # The font of last resort has only a placeholder for each character.
        plain = font.style == "normal" and font.weight in (400, "normal") and "Last Resort" not in font.name
        if missing and plain and (drawn := _drawn_by(font.fname, missing)):
            families.append(font.name)
            missing -= drawn
    chosen = [
        own if missing.isdisjoint(own) else other for own, other in zip(texts, substitutes, strict=True)
    ]
    return chosen, {"parse_math": False, "usetex": False, "fontfamily": families}


def _drawn_by(path: str, characters: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):
        # matplotlib's list of fonts outlives the fonts themselves.
        return set()
    return {each for each in characters if font.get_char_index(ord(each))}
