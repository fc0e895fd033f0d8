"""What there is to say of a result, in the user's units. The text, the JSON and the report all read this."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shrinkwise.core.design import Coefficients
from shrinkwise.core.rows import Rows
from shrinkwise.estimators.heterogeneity import Heterogeneity
from shrinkwise.families import Family
from shrinkwise.families.links import IDENTITY
from shrinkwise.models.group import GroupModel
from shrinkwise.models.settings import Scale
from shrinkwise.models.status import Status
from shrinkwise.models.table import TableModel
from shrinkwise.prior.conjugate import conjugate_name, conjugate_parameters
from shrinkwise.results.checks import Failure, NamedRows, failures, far_rows
from shrinkwise.results.gain import Gain
from shrinkwise.results.heterogeneity import heterogeneity
from shrinkwise.results.review import Review, Span
from shrinkwise.rules.base import Rule

MOST_STUDIES = 100_000
"""Heterogeneity takes a fit of its own, for which a streamed file has to keep its rows."""


@dataclass(frozen=True)
class Centre:
    estimate: float
    se: float


@dataclass(frozen=True)
class Sd:
    """The posterior of the true values' sd about their targets."""

    median: float
    lower: float
    upper: float


@dataclass(frozen=True)
class ConjugatePrior:
    """If it is not `exact`, it has only the mean and the variance of the fit's prior."""

    distribution: str
    parameters: dict[str, float]
    exact: bool


@dataclass(frozen=True)
class FitFacts:
    """Of the whole table's fit, or of a `by` group's."""

    rows: int
    findings: tuple[str, ...] = ()
    spread: float = math.nan
    sd: Sd | None = None
    centre: Centre | None = None
    """If every row has about the same target."""
    targets: tuple[float, float] | None = None
    """The lowest and the highest, among the ordinary rows."""
    prior: ConjugatePrior | None = None
    coefficients: Coefficients | None = None
    explained: dict[str, float] = field(default_factory=dict)
    """Each term's share of the variance of the true values. The rest is the rows' own."""

    @staticmethod
    @np.errstate(all="ignore")
    def of(model: TableModel, group: GroupModel, targets: Span) -> "FitFacts":
        rule, settings = group.rule, model.settings
        if rule is None:
            return FitFacts(group.count)
        scale, family = settings.scale, group.family(settings.family)
        own_targets = settings.structure or group.design.names or settings.toward in ("given", "biased")
        centre = None if own_targets else _centre(rule, family, scale, targets)
        # The parameters of a family that was learnt from the errors would go with sizes that nobody gave.
        is_declared = family == settings.family
        mean = targets.total / targets.count if centre else None
        terms = rule.explained()
        whole, (low, high) = (
            sum(terms.values()),
            scale.to_user(np.array([targets.low, targets.high])).tolist(),
        )
        return FitFacts(
            group.count,
            tuple(rule.findings()),
            rule.true_variance() * scale.per**2,
            _sd(rule, settings.level, scale.per),
            centre,
            (low, high) if targets.count else None,
            _prior(rule, family, mean) if is_declared else None,
            model.coefficients(group),
            {name: variance / whole for name, variance in terms.items() if name and whole > 0},
        )


def _prior(rule: Rule, family: Family, mean: float | None) -> ConjugatePrior | None:
    if parameters := rule.prior_parameters():
        return ConjugatePrior(conjugate_name(family), parameters, exact=True)
    if mean is None or not family.variance(mean) > 0:
        return None
    parameters = conjugate_parameters(family, mean, float(family.spread_of(mean, rule.true_variance())))
    return ConjugatePrior(conjugate_name(family), parameters, exact=False) if parameters else None


def _sd(rule: Rule, level: float, per: float) -> Sd | None:
    variances = rule.spread_quantiles(np.array([0.5, (1 - level) / 2, (1 + level) / 2]))
    return None if variances is None else Sd(*(np.sqrt(variances) * per).tolist())


def _centre(rule: Rule, family: Family, scale: Scale, targets: Span) -> Centre | None:
    """The targets themselves, as an intercept on a link scale may lie far from them where events are rare."""
    intercept = rule.coefficients()
    if intercept is None or not targets.count or len(intercept.names) != 1:
        return None
    mean = targets.total / targets.count
    link = family.link if intercept.link == family.link.name else IDENTITY
    centre = float(scale.to_user(mean))
    se = float(intercept.se[0] * link.slope(mean) * scale.slope(centre))
    width = scale.to_user(targets.high) - scale.to_user(targets.low)
    return Centre(centre, se) if width <= se else None


@dataclass(frozen=True)
class Facts:
    model: TableModel
    review: Review
    rows: Rows | None
    """None if there are more than `MOST_STUDIES`."""

    @cached_property
    def failed(self) -> list[Failure]:
        return failures(self.model, self.review.evidence)

    @cached_property
    def fit(self) -> FitFacts:
        """With `by`, the fit to all the groups together."""
        return FitFacts.of(self.model, self.model.overall, self.review.targets.get(None, Span()))

    def groups(self) -> dict[str, FitFacts]:
        return {
            name: FitFacts.of(self.model, group, self.review.targets.get(name, Span()))
            for name, group in self.model.groups.items()
        }

    @cached_property
    def heterogeneity(self) -> Heterogeneity | None:
        return None if self.rows is None else heterogeneity(self.model, self.rows, self.model.settings.level)

    def group_heterogeneities(self) -> dict[str, Heterogeneity | None]:
        if self.rows is None or self.rows.by is None:
            return {}
        return {
            name: heterogeneity(self.model, self.rows[at], self.model.settings.level, name)
            for name, at in self.rows.by.groups()
            if name in self.model.groups
        }

    @property
    def all_predicted(self) -> bool:
        return self.review.tally.statuses.get(Status.PREDICTED) == self.review.tally.count

    @property
    def nothing_shrunk(self) -> bool:
        return self.review.gain is None

    @property
    def all_equal(self) -> bool:
        """Whether the fit saw one value only, as when no row has an event. Its spread is then a guess."""
        values = self.review.values
        return values.low == values.high and values.count > 1 and self.review.in_sample > 0

    @property
    def gain(self) -> Gain | None:
        """None if none can be claimed."""
        return None if self.failed or self.all_equal else self.review.gain

    @property
    def overall_rate(self) -> float | None:
        tally, settings = self.review.tally, self.model.settings
        if not (settings.is_rate and tally.exposure):
            return None
        return float(settings.scale.to_user(tally.events / tally.exposure))

    @property
    def far_rows(self) -> NamedRows | None:
        """Unless a failed check names rows already."""
        return None if any(hasattr(each, "rows") for each in self.failed) else far_rows(self.review.evidence)
