"""The few plain lines that say what was done, what it gained, and which rows need a look."""

import math
from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any

from shrinkwise.errors import quoted
from shrinkwise.models.status import Status
from shrinkwise.observations.units import Units
from shrinkwise.present.facts import Facts
from shrinkwise.present.names import Namer
from shrinkwise.results.digits import counted, figure, written
from shrinkwise.results.estimates import Estimates

_MOST_COEFFICIENTS = 12
_MOST_IDS = 5
_META_ANALYTIC = ("reml", "ml", "dersimonian-laird")
_STATUS_NOTES = {
    Status.EXACT: "no error, so returned unchanged",
    Status.PREDICTED: "nothing observed, so given the target",
    Status.TOO_FEW: "too few rows to learn from, so returned unchanged",
    Status.MISSING_COVARIATE: "estimated from the other columns",
    Status.UNSEEN_CATEGORY: "estimated from the other columns",
    Status.UNSEEN_GROUP: "estimated by the fit to all groups together",
    Status.OUT_OF_RANGE: "beyond the range that the fit learnt, so returned unchanged",
    Status.NO_TARGET: "nothing to shrink toward, so returned unchanged",
    Status.NO_STANDARD_ERROR: "returned unchanged, with no interval",
    Status.TOTAL: "the pool of other rows, so left out of the fit and returned unchanged",
    Status.BOUND: "known only to lie above or below a limit, so left out of the fit and given no estimate",
}


def summary(facts: Facts, names: Namer | None = None) -> str:
    lines = [
        *about_the_fit(facts),
        *limits_applied(facts),
        _gain(facts),
        *failed_checks(facts, names),
        *rows_to_look_at(facts, names),
        *(
            f'{counted(count, "row")} with status "{status.label}": {_STATUS_NOTES[status]}.'
            for status, count in sorted(facts.review.statuses.items())
            if status != Status.OK
        ),
    ]
    return "\n".join(lines)


def record(facts: Facts, text: str) -> dict[str, Any]:
    """The summary as plain values, which JSON can hold."""
    settings, review = facts.model.settings, facts.review
    risk, naive_risk = review.risk.risks(settings.scale.per)
    checks = [{"name": each.name, "message": each.explained(), **each.figures} for each in facts.failed]
    found = {
        "rows": review.count,
        "family": settings.family.name,
        "method": settings.method,
        "level": settings.level,
        "per": settings.scale.per,
        "statuses": {status.label: count for status, count in sorted(review.statuses.items())},
        "overall_rate": facts.overall_rate,
        "risk": risk,
        "naive_risk": naive_risk,
        "gain": facts.gain,
        "passed": not facts.failed,
        "failed_checks": checks,
        "far_rows": facts.far_rows,
        "fit": facts.fit() | {"heterogeneity": facts.heterogeneity},
        "groups": facts.groups(),
        "text": text,
    }
    return _plain(found)


def _plain(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.item() if hasattr(value, "item") else value


def about_the_fit(facts: Facts) -> Iterator[str]:
    settings, fit = facts.model.settings, facts.fit()
    yield _what_was_done(facts, [name for name in fit["explained"] if name != "covariates"])
    if (rate := facts.overall_rate) is not None:
        unit = f" per {settings.scale.per:,.12g}" if settings.scale.per != 1 else ""
        yield f"Overall rate: {figure(rate)}{unit}."
    if facts.all_equal:
        yield "Every raw value is the same, so the data only limit how far the true values may differ."
    if facts.all_equal or facts.model.groups:
        return
    if fit["findings"]:
        yield f"Found: {'; '.join(fit['findings'])}."
    if shares := fit["explained"]:
        largest_first = sorted(shares, key=shares.get, reverse=True)
        terms = ", ".join(f"{name} {shares[name]:.0%}" for name in largest_first)
        own = max(1 - sum(shares.values()), 0)
        yield f"Shares of the true values' variance: {terms}, each row's own {own:.0%}."
    yield from _spread(facts, fit["sd"], fit["spread"])
    yield from _targets(fit, settings.toward)
    # A normal prior's parameters have been given already.
    if (prior := fit["prior"]) and (name := prior.pop("distribution")) != "normal":
        which = "The prior" if prior.pop("exact") else "The nearest conjugate prior"
        parameters = ", ".join(f"{key} {value:.6g}" for key, value in prior.items())
        yield f"{which}{' of the rate per 1' * (settings.scale.per != 1)} is {name}, with {parameters}."


def _what_was_done(facts: Facts, terms: list[str]) -> str:
    model, settings, review = facts.model, facts.model.settings, facts.review
    names = model.overall.design.names
    regression = f"a regression on {', '.join(names[:6])}{', ...' if len(names) > 6 else ''}"
    target = {
        "fitted": regression if names else "a fitted centre",
        "ols": regression if names else "their mean",
        "wls": f"{regression}, weighted by precision" if names else "their precision-weighted mean",
        "given": "the given target",
        "biased": f"the biased estimate and {regression}" if names else "the biased estimate",
    }[settings.toward]
    if terms:
        target += f", plus effects of {', '.join(terms)}"
    groups = f", separately in {counted(len(model.groups), 'group')}" if model.groups else ""
    kind = "ratios, on the log scale" if settings.scale.log else settings.family.name
    count = review.count - sum(review.statuses.get(each, 0) for each in (Status.TOTAL, Status.BOUND))
    rows, method = f"{counted(count, 'row')} ({kind})", f'method "{settings.method}"'
    if facts.all_predicted:
        return f"Predicted {rows} from {target}{groups}, by {method}."
    if not facts.shrunk:
        return f"Shrank none of {rows}, by {method}."
    return f"Shrank {rows} toward {target}{groups}, by {method}."


def _spread(facts: Facts, sd: dict[str, float] | None, spread: float | None) -> Iterator[str]:
    settings = facts.model.settings
    vary = f"True {'log ratios' if settings.scale.log else 'values'} vary about the target with sd"
    level = f"{settings.level * 100:g}%"
    found = facts.heterogeneity if settings.method in _META_ANALYTIC else None
    if spread is not None and sd and not found:
        # The second digit of the range, but never so few that the median shows as 0.
        unit = min(sd["upper"] - sd["lower"], sd["median"]) / 2
        median, lower, upper = (written(each, unit) for each in sd.values())
        own = "" if settings.method == "auto" else f"; the method's own variance is {figure(spread)}"
        yield f"{vary} {median} ({level} range {lower} to {upper}){own}."
    elif spread is not None and math.isfinite(spread):
        yield f"{vary} {figure(spread**0.5)} (variance {figure(spread)})."
    if found:
        interval = f"{figure(found.lower)} to {figure(found.upper)}"
        p_value = "< 0.0001" if found.p_value < 1e-4 else f"{found.p_value:.2g}"
        yield (
            f"Heterogeneity: Q {figure(found.q)} on {found.df:,} df (p {p_value}), "
            f"I^2 {found.i_squared:.1%}, tau^2 {figure(found.tau_squared)} ({level} interval {interval})."
        )


def _targets(fit: dict[str, Any], toward: str) -> Iterator[str]:
    coefficients, targets = fit["coefficients"], fit["targets"]
    if centre := fit["centre"]:
        yield f"The centre is {figure(centre['estimate'])} (se {figure(centre['se'])})."
    elif fit["link"] and (list(coefficients) != ["intercept"] or toward == "biased"):
        heading = "coefficient" if fit["link"] == "identity" else f"coefficient ({fit['link']} scale)"
        shown = list(coefficients)[:_MOST_COEFFICIENTS]
        width = max(map(len, (heading, *shown)))
        yield f"  {heading:<{width}} {'estimate':>11} {'se':>11}"
        for name in shown:
            estimate, se = coefficients[name].values()
            yield f"  {name:<{width}} {estimate:>11.5g} {se:>11.5g}"
        if hidden := len(coefficients) - len(shown):
            yield f"  and {hidden} more"
    elif targets and targets[0] < targets[1] and toward != "given":
        yield f"Targets run from {figure(targets[0])} to {figure(targets[1])}."


def limits_applied(facts: Facts) -> Iterator[str]:
    settings = facts.model.settings
    ends = zip(("least", "most"), settings.bounds, strict=True)
    limits = [f"is at {word} {settings.scale.to_user(end):,.6g}" for word, end in ends if math.isfinite(end)]
    if math.isfinite(settings.max_move):
        limits.append(f"moved at most {settings.max_move:g} times its own standard error")
    if limits:
        yield f"Each estimate {' and '.join(limits)}."
    if facts.review.moved:
        yield f"Adjusted {counted(facts.review.moved, 'row')} to add up to the known total."


def _gain(facts: Facts) -> str:
    found = facts.apparent_gain
    if not facts.shrunk:
        return "No gain: nothing was shrunk."
    if found and found.upper < 0:
        return f"No gain: squared error is about {-found.estimate:.0%} higher than the raw values'."
    if facts.failed:
        return "No gain is claimed, because an assumption is in doubt."
    if (found := facts.gain) is None:
        return "No gain is claimed."
    if typical := found.typical:
        many = f"the {typical.noisiest:,} noisiest rows, which hold"
        noisiest = many if typical.noisiest > 1 else "the noisiest row, which holds"
        change = f"about {percent(typical.estimate)} lower" if typical.estimate >= 0.005 else "no lower"
        return (
            f"For a typical row, squared error is {change} than the raw value's. "
            f"That leaves aside {noisiest} most of it."
        )
    about = percent(found.estimate)
    if found.lower > 0:
        likely = f"likely {percent(found.lower)} to {percent(found.upper)}"
        return f"Squared error is about {about} lower than the raw values' ({likely})."
    if found.estimate < 0.005:
        return "The data show no gain over the raw values."
    return (
        f"A gain is not certain: squared error is put at {about} below the raw values', but may be above it."
    )


def failed_checks(facts: Facts, names: Namer | None = None) -> list[str]:
    return [f"Check: {failure.explained(names)}" for failure in facts.failed]


def rows_to_look_at(facts: Facts, names: Namer | None) -> Iterator[str]:
    if far := facts.far_rows:
        yield f"Far from the rest, and worth checking for mistakes: {far.listed(names)}."


def about_units(result: Estimates) -> Iterator[str]:
    """How raw rows were gathered into units, if they were."""
    units, noise = result.table.units, result.fitted.overall.noise
    if not units:
        return
    held = f"{int(units.count.sum()):,} of {units.census['rows']:,}"
    yield f"Each row is a unit; together they hold {held} raw rows."
    if noise and noise.variance > 0 and units.count.max() > 1:
        sd, variance = (written(each, each / 1000) for each in (noise.variance**0.5, noise.variance))
        yield f"Within a unit, values have sd {sd} (variance {variance})."
    elif noise and noise.variance > 0:
        yield "No unit has two values, so these rows alone can't tell noise from real differences."
    for factor in units.layout.adjustment.factors if units.layout.adjustment else ():
        levels = f"the average of its {len(factor.levels):,} levels"
        yield f'"{factor.name}" varies within units, so each unit is adjusted to {levels}.'
    yield from left_out(units)


def left_out(units: Units) -> Iterator[str]:
    if count := units.census["without value"]:
        yield f"Raw rows left out for having no value or no weight: {count:,}."
    if count := units.census["without unit"]:
        yield f"Raw rows left out for having no id: {count:,}."
    if count := len(units.unmatched):
        ids = quoted(", ".join(map(str, row)) for row in units.unmatched.head(_MOST_IDS).iter_rows())
        more = ", ..." if count > _MOST_IDS else ""
        yield f"Ids left out because they don't match the table of units: {count:,} ({ids}{more})."


def percent(share: float) -> str:
    """Never rounds up to a claim of no error at all."""
    return f"{min(share, 0.99):.0%}"
