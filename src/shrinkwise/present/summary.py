"""The few plain lines that say what was done, what it gained, and which rows need a look."""

import math
from collections.abc import Iterator

from shrinkwise.models.status import Status
from shrinkwise.models.table import TableModel
from shrinkwise.results.tally import Tally
from shrinkwise.rules.base import Coefficients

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


def summary(model: TableModel, tally: Tally) -> str:
    lines = [
        what_was_done(model, tally),
        *_what_was_found(model, tally),
        the_gain(tally),
        *rows_to_look_at(tally),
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
    groups = f", separately in {_count(len(model.groups), 'group')}" if model.groups else ""
    kind = "ratios, on the log scale" if settings.scale.log else settings.family.name
    rows = _count(tally.count, "row")
    return f'Shrank {rows} ({kind}) toward {target}{groups}, by method "{settings.method}".'


def the_gain(tally: Tally) -> str:
    risk = tally.sums.risk()
    if not risk.naive > 0 or not risk.se > 1e-9 * risk.naive:
        return "No gain: nothing was shrunk."
    doubt = 2 * risk.se / risk.naive
    low, high = risk.gain - doubt, min(risk.gain + doubt, 1)
    if low > 0:
        span = f"{_percent(low)} to {_percent(high)}"
        return f"Squared error is about {_percent(risk.gain)} lower than the raw values' (likely {span})."
    if high < 0:
        return f"No gain: squared error is about {-risk.gain:.0%} higher than the raw values'."
    span = f"{_percent(high)} lower to {-low:.0%} higher"
    return f"The data can't confirm a gain: squared error may be from {span} than the raw values'."


def rows_to_look_at(tally: Tally) -> Iterator[str]:
    for status, note in _STATUS_NOTES.items():
        if count := tally.statuses.get(status):
            yield f'{_count(count, "row")} with status "{status.label}": {note}.'


def _what_was_found(model: TableModel, tally: Tally) -> Iterator[str]:
    settings, rule = model.settings, model.overall.rule
    if settings.is_rate and tally.exposure:
        unit = f" per {settings.scale.per:,.12g}" if settings.scale.per != 1 else ""
        yield f"Overall rate: {settings.scale.to_user(tally.events / tally.exposure):,.4g}{unit}."
    if rule is None or model.groups:
        return
    if findings := rule.findings():
        yield f"Found: {'; '.join(findings)}."
    if math.isfinite(variance := rule.true_variance() * settings.scale.per**2):
        values = "True log ratios" if settings.scale.log else "True values"
        yield f"{values} vary about the target with sd {variance**0.5:.4g} (variance {variance:.4g})."
    if coefficients := model.coefficients(model.overall):
        yield from _coefficient_table(coefficients)


def _coefficient_table(coefficients: Coefficients) -> Iterator[str]:
    heading = "coefficient" if coefficients.link == "identity" else f"coefficient ({coefficients.link} scale)"
    shown = coefficients.names[:_MOST_COEFFICIENTS]
    width = max(map(len, (heading, *shown)))
    yield f"  {heading:<{width}} {'estimate':>11} {'se':>11}"
    for name, value, se in zip(shown, coefficients.values, coefficients.se, strict=False):
        yield f"  {name:<{width}} {value:>11.5g} {se:>11.5g}"
    if hidden := len(coefficients.names) - len(shown):
        yield f"  and {hidden} more, in model.coefficients"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _percent(share: float) -> str:
    """Never rounds up to a claim of no error at all."""
    return f"{min(share, 0.99):.0%}"
