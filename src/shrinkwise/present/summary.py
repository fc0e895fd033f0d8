"""The few plain lines that say what was done, what it gained, and which rows need a look."""

import math
from collections.abc import Iterator

import numpy as np

from shrinkwise.families.links import IDENTITY, LOG, LOGIT
from shrinkwise.models.status import Status
from shrinkwise.models.table import TableModel
from shrinkwise.present.selection import Namer
from shrinkwise.results.checks import (
    ErrorsFollowEstimates,
    Failure,
    Misfits,
    NamedRows,
    OnlySignificantRows,
    TooLittleScatter,
    failures,
    far_rows,
)
from shrinkwise.results.digits import written
from shrinkwise.results.gain import gain
from shrinkwise.results.tally import Tally

_MOST_COEFFICIENTS = 12
_STATUS_NOTES = {
    Status.EXACT: "no error, so returned unchanged",
    Status.PREDICTED: "nothing observed, so given the target",
    Status.TOO_FEW: "too few rows to learn from, so returned unchanged",
    Status.MISSING_COVARIATE: "estimated from the other columns",
    Status.UNSEEN_CATEGORY: "estimated from the other columns",
    Status.UNSEEN_GROUP: "estimated by the fit to all groups together",
    Status.NO_TARGET: "nothing to shrink toward, so returned unchanged",
}


def summary(model: TableModel, tally: Tally, names: Namer | None = None) -> str:
    failed = failures(model, tally.evidence)
    lines = [
        what_was_done(model, tally),
        *what_was_found(model, tally),
        *_coefficient_table(model),
        *limits_applied(model, tally),
        the_gain(tally, failed),
        *(f"Check: {explain(failure, model, names)}" for failure in failed),
        *rows_to_look_at(tally, failed, names),
    ]
    return "\n".join(lines)


def what_was_done(model: TableModel, tally: Tally) -> str:
    settings, names = model.settings, model.overall.design.names
    regression = f"a regression on {', '.join(names[:6])}{', ...' if len(names) > 6 else ''}"
    target = {
        "fitted": regression if names else "a fitted centre",
        "ols": regression if names else "their mean",
        "wls": f"{regression}, weighted by precision" if names else "their precision-weighted mean",
        "given": "the given target",
        "biased": f"the biased estimate and {regression}" if names else "the biased estimate",
    }[settings.toward]
    groups = f", separately in {counted(len(model.groups), 'group')}" if model.groups else ""
    kind = "ratios, on the log scale" if settings.scale.log else settings.family.name
    rows = counted(tally.count, "row")
    done = f"Predicted {rows} ({kind}) from" if _all_predicted(tally) else f"Shrank {rows} ({kind}) toward"
    return f'{done} {target}{groups}, by method "{settings.method}".'


def _all_predicted(tally: Tally) -> bool:
    return tally.statuses.get(Status.PREDICTED) == tally.count


def the_gain(tally: Tally, failed: list[Failure]) -> str:
    found = gain(tally.sums, tally.luck)
    if found is None:
        return "No gain: nothing was shrunk."
    if found.high < 0:
        return f"No gain: squared error is about {-found.estimate:.0%} higher than the raw values'."
    if failed:
        return "No gain is claimed, because an assumption is in doubt."
    if found.low > 0:
        about, low, high = map(_percent, (found.estimate, found.low, found.high))
        lopsided = tally.luck.effective_rows < tally.evidence.count / 10
        where = " Much of that is in the few noisiest rows." if lopsided else ""
        return f"Squared error is about {about} lower than the raw values' (likely {low} to {high}).{where}"
    if found.estimate < 0.005:
        return "The data show no gain over the raw values."
    about = _percent(found.estimate)
    return (
        f"A gain is not certain: squared error is put at {about} below the raw values', but may be above it."
    )


def rows_to_look_at(tally: Tally, failed: list[Failure], names: Namer | None) -> Iterator[str]:
    far = far_rows(tally.evidence)
    if far and not any(isinstance(failure, Misfits) for failure in failed):
        yield f"Far from the rest, and worth checking for mistakes: {_listed(far, names)}."
    for status, note in _STATUS_NOTES.items():
        if count := tally.statuses.get(status):
            yield f'{counted(count, "row")} with status "{status.label}": {note}.'


def what_was_found(model: TableModel, tally: Tally) -> Iterator[str]:
    settings, rule = model.settings, model.overall.rule
    if settings.is_rate and tally.exposure:
        unit = f" per {settings.scale.per:,.12g}" if settings.scale.per != 1 else ""
        yield f"Overall rate: {_figure(settings.scale.to_user(tally.events / tally.exposure))}{unit}."
    if rule is None or model.groups:
        return
    if findings := rule.findings():
        yield f"Found: {'; '.join(findings)}."
    if math.isfinite(variance := rule.true_variance() * settings.scale.per**2):
        values = "True log ratios" if settings.scale.log else "True values"
        sd = _figure(variance**0.5)
        yield f"{values} vary about the target with sd {sd} (variance {_figure(variance)})."
    if _has_one_centre(model) and (centre := model.coefficients(model.overall)):
        link = next(each for each in (IDENTITY, LOG, LOGIT) if each.name == centre.link)
        value, per = link.inverse(centre.values[0]), 1 if link is IDENTITY else settings.scale.per
        yield f"The centre is {_figure(value * per)} (se {_figure(link.slope(value) * centre.se[0] * per)})."


def _has_one_centre(model: TableModel) -> bool:
    """Then the only coefficient is an intercept, which needs no table."""
    found = model.coefficients(model.overall)
    return model.settings.toward not in ("given", "biased") and bool(found and found.names == ("intercept",))


def limits_applied(model: TableModel, tally: Tally) -> Iterator[str]:
    settings = model.settings
    ends = zip(("least", "most"), settings.bounds, strict=True)
    limits = [f"is at {word} {settings.scale.to_user(end):,.6g}" for word, end in ends if math.isfinite(end)]
    if math.isfinite(settings.max_move):
        limits.append(f"moved at most {settings.max_move:g} times its own standard error")
    if limits:
        yield f"Each estimate {' and '.join(limits)}."
    if tally.moved:
        yield f"Adjusted {counted(tally.moved, 'row')} to add up to the known total."


def explain(failure: Failure, model: TableModel, names: Namer | None) -> str:
    match failure:
        case TooLittleScatter(ratio):
            return (
                f"the values scatter only {ratio:.0%} as much as their errors alone would make them. "
                "The errors may be overstated, or the values already smoothed; if so, rows shrink too far."
            )
        case ErrorsFollowEstimates(correlation):
            sizes = "" if model.settings.estimated_variances else " If not, give the sample sizes too."
            return (
                f"standard errors {'rise' if correlation > 0 else 'fall'} as the estimates rise (correlation "
                f"{correlation:.2f}). If each was worked out from its own estimate, "
                f"shrink the counts or raw rows instead.{sizes}"
            )
        case OnlySignificantRows(level):
            return (
                f"the table seems to hold only rows that are significant at {level:g}. Without the others, "
                "the winner's curse can't be removed; shrink the whole table, then select."
            )
        case Misfits(rows):
            advice = "" if model.settings.method == "auto" else ", or use the default method"
            return (
                f"the model fits {_listed(rows, names)} badly, with a move too large for noise to explain. "
                f"Look for mistakes in the data{advice}."
            )


def _listed(rows: NamedRows, names: Namer | None) -> str:
    more = f" and {rows.count - len(rows.worst):,} more" if rows.count > len(rows.worst) else ""
    if names:
        return ", ".join(names(np.array(rows.worst) - 1)) + more
    return f"{'row' if rows.count == 1 else 'rows'} {', '.join(map(str, rows.worst))}{more}"


def _coefficient_table(model: TableModel) -> Iterator[str]:
    coefficients = model.coefficients(model.overall)
    if model.groups or not coefficients or _has_one_centre(model):
        return
    heading = "coefficient" if coefficients.link == "identity" else f"coefficient ({coefficients.link} scale)"
    shown = coefficients.names[:_MOST_COEFFICIENTS]
    width = max(map(len, (heading, *shown)))
    yield f"  {heading:<{width}} {'estimate':>11} {'se':>11}"
    for name, value, se in zip(shown, coefficients.values, coefficients.se, strict=False):
        yield f"  {name:<{width}} {value:>11.5g} {se:>11.5g}"
    if hidden := len(coefficients.names) - len(shown):
        yield f"  and {hidden} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _figure(value: float) -> str:
    """Four significant digits."""
    return written(float(value), abs(float(value)) / 100)


def _percent(share: float) -> str:
    """Never rounds up to a claim of no error at all."""
    return f"{min(share, 0.99):.0%}"
