"""What there is to say of a result, in the user's units. The text, the JSON and the report all read this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.core.rows import Rows
from shrinkwise.diagnostics.checks import Failure, NamedRows, beyond_chance, failures
from shrinkwise.diagnostics.heterogeneity import heterogeneity
from shrinkwise.diagnostics.review import Review, Span
from shrinkwise.diagnostics.risk import Gain
from shrinkwise.estimators.heterogeneity import Heterogeneity
from shrinkwise.families import Family
from shrinkwise.families.links import IDENTITY
from shrinkwise.models.settings import Scale
from shrinkwise.models.status import Status
from shrinkwise.models.table import TableModel
from shrinkwise.prior.conjugate import conjugate_name, conjugate_parameters
from shrinkwise.rules.base import Rule
from shrinkwise.rules.raw import RawRule

_FIT_KEYS = (
    *("rows", "findings", "spread", "sd", "centre", "targets"),
    *("prior", "coefficients", "explained", "heterogeneity", "link"),
)
MOST_STUDIES = 100_000
"""Heterogeneity takes a fit of its own, for which a streamed file has to keep its rows."""


@dataclass(frozen=True)
class Facts:
    model: TableModel
    review: Review
    rows: Rows | None
    """None if there are more than `MOST_STUDIES`."""

    @cached_property
    def failed(self) -> list[Failure]:
        return list(failures(self.model, self.review.evidence))

    @cached_property
    def heterogeneity(self) -> Heterogeneity | None:
        return None if self.rows is None else heterogeneity(self.model, self.rows, self.model.settings.level)

    @property
    def all_predicted(self) -> bool:
        return self.review.statuses.get(Status.PREDICTED) == self.review.count

    @cached_property
    def apparent_gain(self) -> Gain | None:
        """None if no row moved."""
        return self.review.gain.gain(self.review.risk)

    @property
    def shrunk(self) -> bool:
        """Rows that were all on their target didn't move, but were shrunk all the same."""
        shrinks = not isinstance(self.model.overall.rule, RawRule | None)
        return self.apparent_gain is not None or (self.all_equal and shrinks)

    @property
    def all_equal(self) -> bool:
        """Whether the fit saw one value only, as when no row has an event. Its spread is then a guess."""
        values = self.review.values
        return values.low == values.high and values.count > 1 and self.review.in_sample > 0

    @property
    def gain(self) -> Gain | None:
        """None if none can be claimed."""
        return None if self.failed or self.all_equal else self.apparent_gain

    @property
    def overall_rate(self) -> float | None:
        review, settings = self.review, self.model.settings
        has_rate = settings.is_rate and review.exposure
        return float(settings.scale.to_user(review.events / review.exposure)) if has_rate else None

    @property
    def far_rows(self) -> NamedRows | None:
        """Those far out in the prior's tail, which is no failure; unless a failed check names rows."""
        evidence, are_named = self.review.evidence, any("rows" in each.figures for each in self.failed)
        return None if are_named else beyond_chance(evidence.distances, evidence.count)

    @np.errstate(all="ignore")
    def fit(self, name: str | None = None) -> dict[str, Any]:
        """The keys of `summary()["fit"]`, for all rows or for one `by` group; but no heterogeneity yet."""
        settings, group = self.model.settings, self.model.overall if name is None else self.model.groups[name]
        rule, scale, targets = group.rule, settings.scale, self.review.targets.get(name, Span())
        found = dict.fromkeys(_FIT_KEYS) | {
            "rows": group.count,
            "findings": (),
            "coefficients": {},
            "explained": {},
        }
        if rule is None:
            return found
        family, terms, tail = group.family(settings.family), rule.explained(), (1 - settings.level) / 2
        found |= {"findings": rule.findings(), "spread": rule.true_variance() * scale.per**2}
        if (variances := rule.spread_quantiles(np.array([0.5, tail, 1 - tail]))) is not None:
            found["sd"] = dict(zip(("median", "lower", "upper"), np.sqrt(variances) * scale.per, strict=True))
        if targets.count:
            found["targets"] = scale.to_user(np.array([targets.low, targets.high])).tolist()
            if not (settings.structure or group.design.names or settings.toward in ("given", "biased")):
                found["centre"] = _centre(rule, family, scale, targets)
        # The parameters of a family that was learnt from the errors would go with sizes that nobody gave.
        if family == settings.family:
            found["prior"] = _prior(rule, family, targets.total / targets.count if found["centre"] else None)
        if named := self.model.coefficients(group):
            rows = zip(named.names, named.values, named.se, strict=True)
            found["coefficients"] = {term: {"estimate": value, "se": se} for term, value, se in rows}
            found["link"] = named.link
        if (whole := sum(terms.values())) > 0:
            found["explained"] = {term: variance / whole for term, variance in terms.items() if term}
        return found

    def groups(self) -> dict[str, dict[str, Any]]:
        groups = {name: self.fit(name) for name in self.model.groups}
        if self.rows is not None and self.rows.by is not None:
            for name, at in self.rows.by.groups():
                if name in groups:
                    found = heterogeneity(self.model, self.rows[at], self.model.settings.level, name)
                    groups[name]["heterogeneity"] = found
        return groups


def _prior(rule: Rule, family: Family, mean: float | None) -> dict[str, Any] | None:
    """If it is not exact, it has only the mean and the variance of the fit's prior."""
    parameters = exact = rule.prior_parameters()
    if not exact and mean is not None and family.variance(mean) > 0:
        parameters = conjugate_parameters(family, mean, float(family.spread_of(mean, rule.true_variance())))
    return (
        {"distribution": conjugate_name(family), **parameters, "exact": bool(exact)} if parameters else None
    )


def _centre(rule: Rule, family: Family, scale: Scale, targets: Span) -> dict[str, float] | None:
    """The targets' mean, if they are alike. Where events are rare, an intercept may lie far from them."""
    intercept = rule.coefficients()
    if intercept is None or len(intercept.names) != 1:
        return None
    mean = targets.total / targets.count
    link = family.link if intercept.link == family.link.name else IDENTITY
    centre = float(scale.to_user(mean))
    se = float(intercept.se[0] * link.slope(mean) * scale.slope(centre))
    width = scale.to_user(targets.high) - scale.to_user(targets.low)
    return {"estimate": centre, "se": se} if width <= se else None
