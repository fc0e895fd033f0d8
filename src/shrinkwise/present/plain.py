"""The report's sentences, for a reader who is no statistician."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Codes
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.present.facts import Facts
from shrinkwise.present.selection import largest, ranked, sample
from shrinkwise.present.subject import Subject
from shrinkwise.present.summary import percent
from shrinkwise.present.table import Figures
from shrinkwise.results.digits import counted, written
from shrinkwise.results.estimates import Estimates, some_rows

STATUS_MEANINGS = {
    Status.EXACT: "Its raw figure was given with no error, so it was kept.",
    Status.PREDICTED: "Nothing was observed for it, so its estimate is what rows like it suggest.",
    Status.TOO_FEW: "There were too few rows to compare it with, so its raw figure was kept.",
    Status.MISSING_COVARIATE: "A column that says which rows are like it is empty, so it leans on them less.",
    Status.UNSEEN_CATEGORY: "It is of a kind that was not seen before, so it leans on other rows less.",
    Status.UNSEEN_GROUP: "Its group is missing or new, so it was compared with all groups together.",
    Status.OUT_OF_RANGE: "It is beyond any figure that the fit allowed for, so its raw figure was kept.",
    Status.NO_TARGET: "There was nothing to compare it with, so its raw figure was kept.",
    Status.NO_STANDARD_ERROR: "Its error was not given, so its raw figure was kept, with no range.",
    Status.TOTAL: "It is the total of other rows, so its raw figure was kept.",
    Status.BOUND: "It is known only to lie above or below a limit, so it has no estimate.",
}


def leaders(subject: Subject, at: Codes, lowest: bool) -> Iterator[str]:
    """`at` has the best row, then the worst."""
    result, names, ends = subject.result, subject.in_prose(at), Figures(subject, at)
    words = ("lowest", "highest") if lowest else ("highest", "lowest")
    for row, (name, word) in enumerate(zip(names, words, strict=False)):
        interval = ends.interval.texts[row]
        ties = np.count_nonzero(ranked(result) == result.estimate[ends.at[row]])
        likely = f" (likely {interval})" if " to " in interval else ""
        shared = f", level with {counted(int(ties) - 1, 'other row')}" if ties > 1 else ""
        yield f"{name} has the {word} estimate, {ends.estimate.texts[row]}{likely}{shared}."
    raw = np.where(np.isnan(ranked(result)), np.nan, -result.raw if lowest else result.raw)
    at = largest(raw, 1)
    if len(at) and not raw[ends.at[0]] >= raw[at[0]] and result.estimate[at] != result.raw[at]:
        lucky = Figures(subject, at)
        yield (
            f"{subject.in_prose(at)[0]} has the {words[0]} raw figure, {lucky.raw.texts[0]} "
            f"({lucky.precision.heading}: {lucky.precision.texts[0]}), but its estimate is "
            f"{lucky.estimate.texts[0]}."
        )


def rivals(subject: Subject, best: Codes, lowest: bool) -> str:
    """Whether the best row stands apart."""
    result, (name,), others = subject.result, subject.in_prose(best), ~np.isnan(ranked(subject.result))
    others[best] = False
    if not others.any() or np.isnan(result.lower[best]):
        return ""
    overlap = result.lower <= result.upper[best] if lowest else result.upper >= result.lower[best]
    word, count = "lowest" if lowest else "highest", int(np.count_nonzero(others & overlap))
    if not count:
        return f"The range of {name} overlaps no other, so it is very probably the {word}."
    overlapping = counted(count, "other row")
    return f"The range of {name} overlaps that of {overlapping}, so it may not truly be the {word}."


def gain(facts: Facts) -> str:
    found = facts.gain
    if not facts.shrunk:
        return ""
    if facts.failed:
        return "No gain is claimed over the raw figures, because of the warning above."
    if found is None:
        return (
            "Every raw figure is the same, so the estimates say only how large a difference might be hidden."
        )
    if found.upper < 0:
        return "With this method the estimates are probably farther from the truth than the raw figures."
    share = found.typical.estimate if found.typical else found.estimate
    if found.lower <= 0 or share < 0.005:
        return "The data don't show for certain that the estimates are better than the raw figures."
    whose = "For a typical row, the estimate has" if found.typical else "On average, an estimate has"
    more = "over ten times as much" if share > 0.9 else f"about {1 / (1 - share):.2g} times as much"
    worth = f" That is like having {more} data." if share >= 0.1 else ""
    return f"{whose} about {percent(share)} less squared error than the raw figure.{worth}"


def comparison(subject: Subject) -> str:
    """What each row was compared with."""
    result, layout = subject.result, subject.layout
    settings, covariates = result.settings, result.fitted.overall.design.names
    targets = result.target[np.isfinite(result.target) & ~np.isnan(ranked(result))]
    if not len(targets):
        return ""
    low, high = (written(each, subject.typical_se) for each in (targets.min(), targets.max()))
    sources = list(_structure(subject))
    if covariates:
        more = [f"{len(covariates) - 6} other columns"] if len(covariates) > 7 else covariates[6:]
        sources.insert(
            0, f"rows that are like it in {_all_of([*map(subject.heading, covariates[:6]), *more])}"
        )
    if settings.toward == "given":
        where = f" in {subject.called(layout.toward)}" if isinstance(layout.toward, str) else ""
        sources.insert(0, f"the target that was given{where}")
    elif settings.toward == "biased":
        sources.insert(0, f"a second estimate ({subject.called(layout.biased, 'which may be biased')})")
    if not settings.structure and _size_effect(result) > subject.typical_se / 10:
        sources.append("rows with about as much data")
    by = subject.called(layout.by, "group") if result.fitted.groups else ""
    separately = f", separately for each {by}" if by and sources else ""
    sources = sources or [f"the other rows of the same {by}" if by else "all the other rows"]
    figure = f"is {low} for every row" if low == high else f"differs from row to row, from {low} to {high}"
    drawn_from = _all_of(sources) + separately
    return (
        f"Each row was compared with a figure drawn from {drawn_from}. That figure {figure}. {_pull(result)}"
    )


def _pull(result: Estimates) -> str:
    shrinkage = result.shrinkage[result.status_codes == Status.OK]
    if not len(shrinkage) or np.ptp(shrinkage) < 0.01:
        return ""
    return "The less data a row has of its own, the farther it moved from its raw figure toward that one."


def _size_effect(result: Estimates) -> float:
    """The most that a row's target would change if it had a typical amount of data."""
    shown, to_user = some_rows(result, sample(np.arange(len(result)), 200)), result.settings.scale.to_user

    def change(part: Part) -> float:
        rows = part.rows
        if part.status != Status.OK:
            return 0
        size = None if rows.size is None else np.full(len(rows), np.median(rows.size))
        alike = replace(rows, noise=np.full(len(rows), np.median(rows.noise)), size=size)
        own, usual = (to_user(part.rule.prior(each).mean) for each in (rows, alike))
        return float(np.fmax.reduce(np.abs(own - usual), initial=0))

    return max(shown.map_parts(change))


def _structure(subject: Subject) -> Iterator[str]:
    rows, structure = subject.result.rows, subject.result.settings.structure
    over = subject.called(structure.over) if structure else ""
    if rows.within is not None:
        group = subject.called(structure.within) if structure else "group"
        yield f"the other rows of the same {group}" + (over and f", leaning most on those nearest in {over}")
    elif over:
        yield f"the rows nearest to it in {over}"
    if rows.factors:
        yield f"rows with the same {' or '.join(map(subject.heading, rows.factors.names))}"
    if structure and structure.near:
        yield "the places near it"


def _all_of(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def reasons(figures: Figures) -> list[str]:
    """Why each row is where it is."""
    result, at = figures.subject.result, figures.at
    settings, scale = result.settings, result.settings.scale
    raw, target, estimate = (
        scale.from_user(each[at]) for each in (result.raw, result.target, result.estimate)
    )
    shares = (raw - estimate) / (raw - target)
    limited = figures.subject.facts.review.moved or np.isfinite([*settings.bounds, settings.max_move]).any()
    otherwise = (
        "to keep to the limits or the total that were set"
        if limited
        else "where more of the true figures seem to lie"
    )

    def reason(row: int) -> str:
        status, to = Status(result.status_codes[at[row]]), figures.estimate.texts[row]
        if np.isnan(raw[row]) or raw[row] == estimate[row]:
            return STATUS_MEANINGS.get(status, "Its raw figure was kept.")
        start = (
            f"Its raw figure is {figures.raw.texts[row]} ({figures.precision.short_heading}: "
            f"{figures.precision.texts[row]}), and it was compared with {figures.target.texts[row]}."
        )
        if to == figures.raw.texts[row] or abs(shares[row]) < 0.005:
            move = "It hardly moved."
        elif 0 <= (share := shares[row]) < 1.005:
            why = ("Its own data count most", "Both count", "Its own data say little")[min(int(3 * share), 2)]
            far = f"{share:.0%} of" if share < 0.995 else "nearly all" if share < 1 - 1e-9 else "all"
            move = f"{why}, so it moved {far} the way there, to {to}."
        else:
            move = f"It moved to {to}, {otherwise}."
        return f"{start} {move} {STATUS_MEANINGS.get(status, '')}".strip()

    return [reason(row) for row in range(len(at))]
