"""A result as HTML: a report that stands alone, and a short table for notebooks."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.models.status import Status
from shrinkwise.present import plain, summary
from shrinkwise.present.answers import Answers
from shrinkwise.present.names import as_text
from shrinkwise.present.selection import both_ends, largest, moved_most, ranked, sample
from shrinkwise.present.subject import Subject
from shrinkwise.present.table import Field, Figures, listing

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


@dataclass(frozen=True)
class Listing:
    title: str
    fields: list[Field]
    reasons: list[str]
    bars: Array | None = None
    """Rows × 3: where the lower limit, the estimate and the upper limit lie, from 0 to 100."""


@cache
def _template(name: str) -> Template:
    loader = PackageLoader("shrinkwise.present")
    return Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    ).get_template(name)


def notebook_table(subject: Subject, text: str) -> str:
    at = np.arange(min(len(subject.result), _NOTEBOOK_ROWS))
    fields = listing(subject, Figures.of(subject, at))
    return _template("notebook.html").render(summary=text, fields=fields, more=len(subject.result) - len(at))


def report_page(
    subject: Subject,
    answers: Answers,
    title: str | None,
    remarks: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> str:
    """`remarks` are answers about the table as a whole, such as a total; `notes` say how it was read."""
    result, facts, lowest = subject.result, subject.facts, answers.asked.lowest
    merit = -ranked(result) if lowest else ranked(result)
    best, worst = both_ends(merit, _LEADING_ROWS)
    ends = Figures.of(subject, np.append(best[:1], worst[:1])) if len(best) else None
    script = _template("report.js").render()
    labels = ", ".join(each.heading for each in subject.labels if each.heading != "Name")
    name = subject.measure.name
    heading = name[0].upper() + name[1:] if "estimate" in name.lower() else f"Estimates of {name}"
    statuses = sorted(facts.review.tally.statuses.items())
    return _template("report.html").render(
        title=as_text(title) or heading + (labels and f", by {labels}"),
        count=len(result),
        measure=subject.measure,
        level=f"{result.settings.level * 100:g}%",
        asked=answers.asked,
        remarks=remarks,
        among=_among(subject, answers),
        notes=notes,
        shrunk=not facts.nothing_shrunk,
        predicted=facts.all_predicted,
        warnings=[summary.explain(each, facts.model, subject.in_prose) for each in facts.failed],
        leaders=list(plain.leaders(subject, ends, lowest)) if ends else [],
        listings=[
            *_ends(subject, answers, best, worst),
            _latest(subject, answers, merit) or _winners(subject, answers, merit),
        ],
        rivals=plain.rivals(subject, ends, lowest) if ends else "",
        gain=plain.gain(facts),
        strays=list(summary.rows_to_look_at(facts, subject.in_prose)),
        comparison=plain.comparison(subject),
        limits=list(summary.limits_applied(facts)),
        moved=_moved(subject),
        statuses=[(each.label, n, plain.STATUS_MEANINGS[each]) for each, n in statuses if each != Status.OK],
        pictures=[_picture(subject, kind) for kind in _kinds(subject)],
        table=_listing("", subject, answers, Figures.of(subject, _selection(subject))),
        each_end=_EACH_END,
        technical="\n".join([*summary.about_the_fit(facts), *subject.notes]),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _among(subject: Subject, answers: Answers) -> str:
    """The columns whose groups each have a best row of their own."""
    given = (
        [subject.layout.by, subject.layout.within] if answers.asked.among is None else [answers.asked.among]
    )
    return " and ".join(subject.called(each, "group") for each in given if each is not None)


def _listing(
    title: str, subject: Subject, answers: Answers, figures: Figures, bars: Array | None = None
) -> Listing:
    fields = listing(subject, figures, answers.fields(subject, figures.at))
    if title:
        # The short tables answer who is best, and leave why to the rows' own sentences.
        fields = [each for each in fields if each is not figures.target]
    return Listing(title, fields, plain.reasons(subject, figures), bars)


def _ends(subject: Subject, answers: Answers, best: Codes, worst: Codes) -> Iterator[Listing]:
    """Their bars share one scale."""
    both = [Figures.of(subject, at) for at in (best, worst) if len(at)]
    from_user = subject.result.settings.scale.from_user
    points = [from_user(np.column_stack([each.lower, each.estimate.keys or [], each.upper])) for each in both]
    finite = np.concatenate([[], *(each[np.isfinite(each)] for each in points)])
    low, high = finite.min(initial=np.inf), finite.max(initial=-np.inf)
    words = ("Best: the lowest", "Worst: the highest") if answers.asked.lowest else ("Highest", "Lowest")
    for word, figures, each in zip(words, both, points, strict=False):
        each = np.where(np.isnan(each), each[:, 1:2], each)
        bars = np.clip(4 + 92 * (each - low) / (high - low), 0, 100).round(1) if high > low else None
        yield _listing(word, subject, answers, figures, bars)


def _winners(subject: Subject, answers: Answers, merit: Array) -> Listing | None:
    """The best row of each group, if the groups are few."""
    rows, layout = subject.result.rows, subject.layout
    groups, argument = (rows.by, layout.by) if rows.within is None else (rows.within, layout.within)
    if groups is None or not 1 < len(groups.names) <= _MOST_GROUPS:
        return None
    members = sorted((name, at) for name, at in groups.groups() if name is not None)
    at = np.concatenate([each[largest(merit[each], 1)] for _, each in members])
    title = f"{'Lowest' if answers.asked.lowest else 'Highest'} in each {subject.called(argument, 'group')}"
    return _listing(title, subject, answers, Figures.of(subject, at)) if len(at) else None


def _latest(subject: Subject, answers: Answers, merit: Array) -> Listing | None:
    """The standings when a series was last observed, as one unit's periods may fill either end."""
    time, structure = subject.result.rows.time, subject.result.settings.structure
    if time is None or structure is None:
        return None
    last = np.fmax.reduce(time[np.isfinite(subject.result.raw + merit)], initial=-np.inf)
    best, worst = both_ends(np.where(time == last, merit, np.nan), _LEADING_ROWS)
    ends = (
        "the best and the worst" if len(best) + len(worst) < np.count_nonzero(time == last) else "best first"
    )
    title = f"In the latest {subject.called(structure.over, 'period')}: {ends}"
    return (
        _listing(title, subject, answers, Figures.of(subject, np.append(best, worst[::-1])))
        if len(worst)
        else None
    )


def _moved(subject: Subject) -> list[tuple[str, str]]:
    at = moved_most(subject.result, _MOVED_ROWS)
    reasons = plain.reasons(subject, Figures.of(subject, at)) if len(at) else []
    return list(zip(subject.in_prose(at), reasons, strict=True))


def _selection(subject: Subject) -> Codes:
    """Every row of a short table. Of a long one: both ends, the largest moves, and a sample of the rest."""
    result, everything = subject.result, np.arange(len(subject.result))
    if len(result) <= MOST_ROWS:
        return everything
    chosen = np.unique(
        np.concatenate([*both_ends(result.estimate, _EACH_END), moved_most(result, _EACH_END)])
    )
    return np.union1d(chosen, sample(np.delete(everything, chosen), MOST_ROWS - len(chosen)))


def _kinds(subject: Subject) -> list[str]:
    """The plots that have something to show."""
    rows, shrunk = subject.result.rows, not subject.facts.nothing_shrunk
    noise = rows.noise[np.isfinite(rows.noise) & (rows.noise > 0)]
    varies = shrunk and noise.max(initial=0) > 1.01 * noise.min(initial=np.inf)
    useful = {
        "series": rows.time is not None,
        "map": rows.place is not None,
        "funnel": varies,
        "shrinkage": varies,
    }
    return [kind for kind in _CAPTIONS if useful.get(kind, shrunk)]


def _picture(subject: Subject, kind: str) -> dict[str, str]:
    """As the address of an image, which can run no script and fetch nothing."""
    from shrinkwise.present.plots import picture

    contents = base64.b64encode(picture(subject, kind, "png", (5, 4.4))).decode()
    return {"kind": kind, "source": f"data:image/png;base64,{contents}", "caption": _CAPTIONS[kind]}
