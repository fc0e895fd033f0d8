"""A result as HTML: a report that stands alone, and a short table for notebooks."""

import base64
import hashlib
import io
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from shrinkwise.core.arrays import Codes
from shrinkwise.present import summary
from shrinkwise.present.selection import largest, moved_most, namer, sample
from shrinkwise.present.table import listing
from shrinkwise.results.checks import failures
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column

MOST_ROWS = 3000
_EACH_END = 500
_MOVED_ROWS = 10
_NOTEBOOK_ROWS = 10
_CAPTIONS = {
    "lines": "Each line joins one row's raw value to its shrunk one. A steep line is a row whose raw value "
    "was mostly noise.",
    "forest": "Each dot is a shrunk value, and its bar is where the true value probably lies. Rows whose "
    "bars overlap a lot may be in either order.",
    "funnel": "Rows with little data are on the left. Noise alone would keep most raw values between the "
    "dashed lines.",
    "shrinkage": "How much each row leans on the rows that resemble it. At 0% it keeps its raw value; near "
    "100% it takes theirs.",
    "prior": "The bars count the raw values. The curve is how the true values seem to be spread, once the "
    "noise is taken away.",
    "risk": "The estimated error of simple rules, from pulling every row all the way (left) to not pulling "
    "at all (right). Lower is better.",
}


@dataclass(frozen=True)
class Picture:
    source: str
    caption: str


@cache
def _templates() -> Environment:
    loader = PackageLoader("shrinkwise.present")
    return Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def notebook_table(result: Estimates, text: str, label: Column) -> str:
    at = np.arange(min(len(result), _NOTEBOOK_ROWS))
    return (
        _templates()
        .get_template("notebook.html")
        .render(
            summary=text,
            table=listing(result, at, namer(result, label)),
            more=len(result) - len(at),
        )
    )


def report_page(result: Estimates, notes: list[str], label: Column) -> str:
    model, tally, names = result.fitted, result.tally, namer(result, label)
    failed, moved, shown = (
        failures(model, tally.evidence),
        moved_most(result, _MOVED_ROWS),
        _selection(result),
    )
    script = _templates().get_template("report.js").render()
    facts: dict[str, Any] = {
        "count": len(result),
        "level": f"{result.settings.level * 100:g}%",
        "done": summary.what_was_done(model, tally),
        "found": [*summary.what_was_found(model, tally), *summary.limits_applied(model, tally)],
        "gain": summary.the_gain(tally, failed),
        "warnings": [summary.explain(failure, model, names) for failure in failed],
        "notes": [*summary.rows_to_look_at(tally, failed, names), *notes],
    }
    return (
        _templates()
        .get_template("report.html")
        .render(
            **facts,
            pictures=[Picture(_drawn(result, kind, label), _CAPTIONS[kind]) for kind in _kinds(result)],
            moved=listing(result, moved, names) if len(moved) else None,
            table=listing(result, shown, names),
            each_end=_EACH_END,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def _kinds(result: Estimates) -> list[str]:
    """Where all rows are equally precise, a plot against precision is a single line."""
    noise = result.rows.noise[np.isfinite(result.rows.noise) & (result.rows.noise > 0)]
    varies = len(noise) and noise.max() > 1.01 * noise.min()
    return [kind for kind in _CAPTIONS if varies or kind not in ("funnel", "shrinkage")]


def _selection(result: Estimates) -> Codes:
    """Every row of a short table. Of a long one: both ends, the largest moves, and a sample of the rest."""
    everything = np.arange(len(result))
    if len(result) <= MOST_ROWS:
        return everything
    ends = largest(result.estimate, _EACH_END), largest(-result.estimate, _EACH_END)
    chosen = np.unique(np.concatenate([*ends, moved_most(result, _EACH_END)]))
    return np.union1d(chosen, sample(np.delete(everything, chosen), MOST_ROWS - len(chosen)))


def _drawn(result: Estimates, kind: str, label: Column) -> str:
    """A plot as the address of an image, which can run no script and fetch nothing."""
    from matplotlib import style
    from matplotlib.figure import Figure

    from shrinkwise.present.plots import plot

    settings = {"svg.fonttype": "none", "svg.hashsalt": "shrinkwise", "font.size": 11}
    with style.context(["default", settings]), warnings.catch_warnings():
        # The browser draws the text, in whatever script, so matplotlib's own font need not have it.
        warnings.filterwarnings("ignore", "(Glyph .* missing|Matplotlib currently does not support)")
        figure, image = Figure((5.4, 4.8), layout="constrained"), io.BytesIO()
        plot(result, kind, figure.add_subplot(), label)
        figure.savefig(
            image, format="svg", dpi=150, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
