"""A result as HTML: a report that stands alone, and a short table for notebooks."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.models.status import Status
from shrinkwise.present import plain, summary
from shrinkwise.present.answers import Answers
from shrinkwise.present.names import as_text
from shrinkwise.present.selection import both_ends, largest, moved_most, ranked, sample
from shrinkwise.present.subject import Subject
from shrinkwise.present.table import Figures

MOST_ROWS = 3000
_EACH_END = 500
_LEADING_ROWS = 10
_MOVED_ROWS = 5
_MOST_GROUPS = 30
_NOTEBOOK_ROWS = 10
_CAPTIONS = {
    "series": "The raw figures through time, the estimates, and their likely range.",
    "map": "Each dot is a place, coloured by its estimate.",
    "lines": "Each line joins a row's raw figure to its estimate, marked “Shrunk”. A steep line is a row "
    "whose raw figure was probably luck, for the most part.",
    "funnel": "Rows with little data are on the left, where luck scatters the raw figures most. Luck alone "
    "would keep most of them between the dotted lines; luck and real differences, between the dashed ones.",
    "shrinkage": "The weight that each row's estimate gives to its target.",
    "prior": "The fitted distribution of the true values, over a histogram of the raw ones.",
}


@cache
def _template(name: str) -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("shrinkwise.present")
    return Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    ).get_template(name)


def notebook_table(subject: Subject) -> str:
    at = np.arange(min(len(subject.result), _NOTEBOOK_ROWS))
    fields, more = Figures(subject, at).fields(), len(subject.result) - len(at)
    return _template("notebook.html").render(summary=subject.text, fields=fields, more=more)


@np.errstate(all="ignore")
def write_report(
    subject: Subject,
    answers: Answers,
    title: str | None,
    path: Path,
    remarks: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> None:
    """`remarks` are answers about the table as a whole, such as a total; `notes` say how it was read."""
    result, facts, asked, layout = subject.result, subject.facts, answers.asked, subject.layout
    merit = -ranked(result) if asked.lowest else ranked(result)
    best, worst = both_ends(merit, _LEADING_ROWS)
    ends, moved = np.append(best[:1], worst[:1]), moved_most(result, _MOVED_ROWS)
    name, labels = subject.measure.name, ", ".join(each for each in subject.labels if each != "Name")
    heading = name[0].upper() + name[1:] if "estimate" in name.lower() else f"Estimates of {name}"
    among = (layout.by, layout.within) if asked.among is None else (asked.among,)
    statuses, script = sorted(facts.review.statuses.items()), _template("report.js").render()
    page = _template("report.html").render(
        title=as_text(title) or heading + (labels and f", by {labels}"),
        facts=facts,
        measure=subject.measure,
        level=f"{result.settings.level * 100:g}%",
        asked=asked,
        remarks=remarks,
        among=" and ".join(subject.called(each, "group") for each in among if each is not None),
        notes=notes,
        warnings=[each.explained(subject.in_prose) for each in facts.failed],
        leaders=list(plain.leaders(subject, ends, asked.lowest)) if len(ends) else [],
        listings=[
            _listing(subject, answers, at, words, bars)
            for words, at, bars in _standings(subject, merit, asked.lowest)
            if len(at)
        ],
        rivals=plain.rivals(subject, ends[:1], asked.lowest) if len(ends) else "",
        gain=plain.gain(facts),
        strays=list(summary.rows_to_look_at(facts, subject.in_prose)),
        comparison=plain.comparison(subject),
        limits=list(summary.limits_applied(facts)),
        moved=list(zip(subject.in_prose(moved), plain.reasons(Figures(subject, moved)), strict=True)),
        statuses=[(each.label, n, plain.STATUS_MEANINGS[each]) for each, n in statuses if each != Status.OK],
        pictures=list(_pictures(subject)),
        table=_listing(subject, answers, _selection(subject)),
        each_end=_EACH_END,
        technical="\n".join([*summary.about_the_fit(facts), *summary.about_units(result)]),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    path.write_text(page, encoding="utf-8", newline="")


def _listing(
    subject: Subject, answers: Answers, at: Codes, title: str = "", bars: Array | None = None
) -> dict[str, Any]:
    """The short tables, which have titles, answer who is best, and leave why to the rows' own sentences."""
    figures = Figures(subject, at)
    fields = figures.fields(list(answers.fields(subject, at)), target=not title)
    return {"title": title, "fields": fields, "reasons": plain.reasons(figures), "bars": bars}


def _standings(subject: Subject, merit: Array, lowest: bool) -> Iterator[tuple[str, Codes, Array | None]]:
    """Each short table's title, rows and bars."""
    result, layout = subject.result, subject.layout
    rows, (best, worst) = result.rows, both_ends(merit, _LEADING_ROWS)
    bars = _bars(subject, np.append(best, worst))
    yield "Best: the lowest" if lowest else "Highest", best, None if bars is None else bars[: len(best)]
    yield "Worst: the highest" if lowest else "Lowest", worst, None if bars is None else bars[len(best) :]
    if rows.time is not None and (structure := result.settings.structure):
        # One unit's periods may fill either end, so give the standings when the series was last observed.
        is_last = rows.time == np.fmax.reduce(rows.time[np.isfinite(result.raw + merit)], initial=-np.inf)
        best, worst = both_ends(np.where(is_last, merit, np.nan), _LEADING_ROWS)
        at = np.append(best, worst[::-1])
        which = "the best and the worst" if len(at) < np.count_nonzero(is_last) else "best first"
        if len(worst):
            yield f"In the latest {subject.called(structure.over, 'period')}: {which}", at, None
            return
    groups, argument = (rows.by, layout.by) if rows.within is None else (rows.within, layout.within)
    if groups is not None and 1 < len(groups.names) <= _MOST_GROUPS:
        members = sorted((name, at) for name, at in groups.groups() if name is not None)
        winners = np.concatenate([at[largest(merit[at], 1)] for _, at in members])
        yield (
            f"{'Lowest' if lowest else 'Highest'} in each {subject.called(argument, 'group')}",
            winners,
            None,
        )


def _bars(subject: Subject, at: Codes) -> Array | None:
    """Rows × 3: where the lower limit, the estimate and the upper limit lie, from 0 to 100."""
    result = subject.result
    points = np.column_stack([result.lower[at], result.estimate[at], result.upper[at]])
    points = result.settings.scale.from_user(np.where(np.isnan(points), points[:, 1:2], points))
    finite = points[np.isfinite(points)]
    low, high = finite.min(initial=np.inf), finite.max(initial=-np.inf)
    return np.clip(4 + 92 * (points - low) / (high - low), 0, 100).round(1) if high > low else None


def _selection(subject: Subject) -> Codes:
    """Every row of a short table. Of a long one: both ends, the largest moves, and a sample of the rest."""
    result, everything = subject.result, np.arange(len(subject.result))
    if len(result) <= MOST_ROWS:
        return everything
    chosen = np.union1d(np.append(*both_ends(result.estimate, _EACH_END)), moved_most(result, _EACH_END))
    return np.union1d(chosen, sample(np.delete(everything, chosen), MOST_ROWS - len(chosen)))


def _pictures(subject: Subject) -> Iterator[dict[str, str]]:
    """The plots that have something to show, each as an image, which can run no script and fetch nothing."""
    from shrinkwise.present.plots import picture

    rows, shrunk = subject.result.rows, subject.facts.shrunk
    noise = rows.noise[np.isfinite(rows.noise) & (rows.noise > 0)]
    varies = shrunk and noise.max(initial=0) > 1.01 * noise.min(initial=np.inf)
    useful = {
        "series": rows.time is not None,
        "map": rows.place is not None,
        "lines": shrunk,
        "prior": shrunk,
    }
    for kind, caption in _CAPTIONS.items():
        if useful.get(kind, varies):
            contents = base64.b64encode(picture(subject, kind, "png", (5, 4.4))).decode()
            yield {"kind": kind, "source": f"data:image/png;base64,{contents}", "caption": caption}
