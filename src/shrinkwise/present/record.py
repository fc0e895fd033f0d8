"""The summary as plain values, which JSON can hold."""

import math
from dataclasses import asdict, is_dataclass
from typing import Any

from shrinkwise.estimators.heterogeneity import Heterogeneity
from shrinkwise.present.facts import Facts, FitFacts
from shrinkwise.present.summary import explain


def record(facts: Facts, text: str) -> dict[str, Any]:
    settings, tally = facts.model.settings, facts.review.tally
    risk, square = tally.sums.risk(), settings.scale.per**2
    checks = [
        {"name": each.name, "message": explain(each, facts.model, None), **asdict(each)}
        for each in facts.failed
    ]
    heterogeneities = facts.group_heterogeneities()
    found = {
        "rows": tally.count,
        "family": settings.family.name,
        "method": settings.method,
        "level": settings.level,
        "per": settings.scale.per,
        "statuses": {status.label: count for status, count in sorted(tally.statuses.items())},
        "overall_rate": facts.overall_rate,
        "risk": risk.shrunk * square,
        "naive_risk": risk.naive * square,
        "gain": facts.gain,
        "passed": not checks,
        "failed_checks": checks,
        "far_rows": facts.far_rows,
        "fit": _fit(facts.fit, facts.heterogeneity),
        "groups": {name: _fit(fit, heterogeneities.get(name)) for name, fit in facts.groups().items()},
        "text": text,
    }
    return {key: _plain(value) for key, value in found.items()}


def _fit(fit: FitFacts, heterogeneity: Heterogeneity | None) -> dict[str, Any]:
    named = fit.coefficients
    rows = zip(named.names, named.values.tolist(), named.se.tolist(), strict=True) if named else ()
    return vars(fit) | {
        "prior": fit.prior
        and {"distribution": fit.prior.distribution, **fit.prior.parameters, "exact": fit.prior.exact},
        "coefficients": {name: {"estimate": value, "se": se} for name, value, se in rows},
        "heterogeneity": heterogeneity,
        "link": named and named.link,
    }


def _plain(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value.item() if hasattr(value, "item") else value
