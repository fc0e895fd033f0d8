"""Plots through time and over places."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, NullFormatter

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.errors import InputError, unknown
from shrinkwise.present.names import as_dates, as_text, shortened
from shrinkwise.present.plots import style
from shrinkwise.present.plots.style import NAME_WIDTH, RAW_MARKS, SHRUNK
from shrinkwise.present.selection import sample
from shrinkwise.present.subject import Subject
from shrinkwise.results.estimates import Estimates, some_rows

_MOST_PLACES = 20_000


def series(subject: Subject, ax: Axes, unit: object = None) -> list[str]:
    result, time, structure = subject.result, subject.result.rows.time, subject.result.settings.structure
    if time is None or structure is None:
        raise InputError('the plot "series" needs times; fit with over')
    at, name = _rows_of(result, unit)
    at = at[style.rows_where(np.isfinite(time[at] + result.estimate[at]))]
    at = at[np.argsort(time[at], kind="stable")]
    shown, x = some_rows(result, at), as_dates(time[at]) if structure.dates else time[at]
    size, ahead = np.clip(150 / len(at) ** 0.5, 4, 26), np.isnan(shown.raw)
    band = f"{result.settings.level * 100:g}% interval"
    # Rows that share a time have no order to be joined in.
    if is_joined := bool(np.diff(time[at]).all()):
        ax.fill_between(x, shown.lower, shown.upper, color=SHRUNK, alpha=0.18, linewidth=1, label=band)
    else:
        ax.vlines(x, shown.lower, shown.upper, color=SHRUNK, alpha=0.18, linewidth=3, label=band)
    marks = "o-" if is_joined else "o"
    ax.plot(x, shown.estimate, marks, color=SHRUNK, linewidth=1.6, markersize=size**0.5, label="Shrunk")
    ax.scatter(x, shown.raw, size, **RAW_MARKS)
    if ahead.any():
        hollow: dict[str, Any] = {"facecolor": "white", "edgecolor": SHRUNK, "zorder": 3}
        ax.scatter(x[ahead], shown.estimate[ahead], size, label="Not observed", **hollow)
    if structure.dates:
        ax.xaxis.set_major_locator(dates := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(dates))  # type: ignore[no-untyped-call]
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=bool((time[at] % 1 == 0).all())))
        ax.xaxis.set_major_formatter("{x:.10g}")
    style.name_axis(ax.xaxis, subject.called(structure.over), "Time")
    hidden = style.value_axis(subject, ax, "y", np.append(shown.lower, shown.upper), shown.raw)
    style.legend(ax)
    whose = f"{subject.called(structure.within or subject.layout.by, 'group')}: {name}"
    return [name and style.lettered([whose], subject.row_names(at[:1]))[0][0], hidden]


def _rows_of(result: Estimates, unit: object) -> tuple[Codes, str]:
    """One unit's rows, and its name. By default, the unit with the most."""
    rows = result.rows
    units = rows.by if rows.within is None else rows.within
    if units is None or units.codes.max() < 0:
        if unit is not None:
            raise InputError("unit picks one of several series, but this result has one; fit with within")
        return np.arange(len(result)), ""
    if unit is None:
        code = np.bincount(units.codes + 1)[1:].argmax()
    elif len(found := np.flatnonzero(units.names == str(unit))):
        code = found[0]
    else:
        raise unknown("unit", str(unit), units.names.tolist())
    at, name = np.flatnonzero(units.codes == code), shortened([*map(as_text, units.names)], NAME_WIDTH)[code]
    if rows.by is not None and np.ptp(groups := rows.by.codes[at]):
        # Each `by` group has a series of its own.
        return at[groups == groups.max()], f"{name} ({as_text(rows.by.names[groups.max()])})"
    return at, name


def places(subject: Subject, ax: Axes) -> list[str]:
    result, place, time = subject.result, subject.result.rows.place, subject.result.rows.time
    if place is None:
        raise InputError(
            'the plot "map" needs coordinates; fit with near=COLUMNS, or with latitudes and longitudes'
        )
    known = style.rows_where(np.isfinite(place[:, 0] + result.estimate))
    if time is not None:
        latest = known[np.argsort(-time[known], kind="stable")]
        known = latest[np.unique(place[latest], axis=0, return_index=True)[1]]
    at = sample(known, _MOST_PLACES)
    x, y = _on_globe(place[at], ax) if place.shape[1] == 3 else _on_plane(subject, place[at], ax)
    estimate = result.estimate[at]
    # A few extreme rows would leave all the others one colour.
    low, high = np.quantile(estimate, [0.01, 0.99], method="nearest")
    norm = (LogNorm if result.settings.scale.log else Normalize)(low, high)
    size, crowded = np.clip(12_000 / len(at), 2, 70), len(at) > 1000
    dots = ax.scatter(x, y, size, estimate, cmap="viridis", norm=norm, linewidth=0, rasterized=crowded)
    clipped = "both" if estimate.min() < low or estimate.max() > high else "neither"
    bar = ax.figure.colorbar(dots, ax=ax, extend=clipped, shrink=0.85)
    bar.ax.yaxis.set_major_locator(MaxNLocator(5))
    bar.ax.yaxis.set_major_formatter("{x:,g}")
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    style.name_axis(bar.ax.yaxis, subject.measure.name, subject.measure.plain)
    ax.locator_params(nbins=5)
    return ["" if time is None else "each place's latest row", style.some_of(len(at), len(known))]


def _on_plane(subject: Subject, place: Array, ax: Axes) -> tuple[Array, Array]:
    structure = subject.result.settings.structure
    names = subject.called(structure.near).split(", ") if structure else []
    for axis, name, plain in zip((ax.xaxis, ax.yaxis), names if len(names) == 2 else "xy", "xy", strict=True):
        style.name_axis(axis, name, plain)
    ax.set_aspect("equal", "datalim")
    return place[:, 0], place[:, 1]


def _on_globe(place: Array, ax: Axes) -> tuple[Array, Array]:
    """Longitudes run on about their mean, so that the date line splits no region."""
    east = place[:, 0] + 1j * place[:, 1]
    longitude = np.degrees(np.angle(east.sum()) + np.angle(east * east.sum().conjugate()))
    latitude = np.degrees(np.arctan2(place[:, 2], np.abs(east)))
    ax.set(xlabel="Longitude", ylabel="Latitude")
    ax.xaxis.set_major_formatter(lambda degrees, _: f"{(degrees + 180) % 360 - 180:g}")
    ax.set_aspect(1 / max(np.cos(np.radians(latitude.mean())), 0.1), "datalim")
    return longitude, latitude
