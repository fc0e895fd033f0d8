"""What there is to say of a result, in the user's units. The text, the JSON and the report all read this."""

import math
from dataclasses import dataclass

import numpy as np

from shrinkwise.families.links import IDENTITY, LOG, LOGIT
from shrinkwise.models.group import GroupModel
from shrinkwise.models.status import Status
from shrinkwise.models.table import TableModel
from shrinkwise.results.checks import Failure, NamedRows, failures, far_rows
from shrinkwise.results.conjugate import ConjugatePrior, PriorSums, conjugate_prior
from shrinkwise.results.gain import Gain
from shrinkwise.results.review import Review
from shrinkwise.rules.base import Coefficients, Rule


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

    @staticmethod
    def of(model: TableModel, group: GroupModel, sums: PriorSums) -> "FitFacts":
        rule, settings = group.rule, model.settings
        if rule is None:
            return FitFacts(group.count)
        scale, family, coefficients = settings.scale, settings.family, model.coefficients(group)
        own_targets = settings.structure or group.design.names or settings.toward == "biased"
        centre = (
            _centre(model, coefficients, sums) if not own_targets and settings.toward != "given" else None
        )
        one_prior = (
            not own_targets and (centre or sums.targets.is_one_value) and group.family(family) == family
        )
        low, high = (float(scale.to_user(each)) for each in (sums.targets.low, sums.targets.high))
        return FitFacts(
            group.count,
            tuple(rule.findings()),
            rule.true_variance() * scale.per**2,
            _sd(rule, settings.level, scale.per),
            centre,
            (low, high) if sums.count else None,
            conjugate_prior(family, sums, rule.true_variance()) if one_prior else None,
            coefficients,
        )


def _sd(rule: Rule, level: float, per: float) -> Sd | None:
    variances = getattr(rule, "spread_quantiles", lambda _: None)(
        np.array([0.5, (1 - level) / 2, (1 + level) / 2])
    )
    return None if variances is None else Sd(*(np.sqrt(variances) * per).tolist())


def _centre(model: TableModel, intercept: Coefficients | None, sums: PriorSums) -> Centre | None:
    """The targets themselves, as an intercept on a link scale may lie far from them where events are rare."""
    if intercept is None or not sums.count or len(intercept.names) != 1:
        return None
    scale, link = (
        model.settings.scale,
        next(each for each in (IDENTITY, LOG, LOGIT) if each.name == intercept.link),
    )
    centre = float(scale.to_user(sums.target / sums.count))
    per = 1 if link is IDENTITY else scale.per
    se = float(link.slope(centre / per) * intercept.se[0] * per)
    width = scale.to_user(sums.targets.high) - scale.to_user(sums.targets.low)
    return Centre(centre, se) if sums.targets.is_one_value or width <= se else None


@dataclass(frozen=True)
class Facts:
    model: TableModel
    review: Review
    failed: list[Failure]
    fit: FitFacts
    """With `by`, the fit to all the groups together."""

    @staticmethod
    def of(model: TableModel, review: Review) -> "Facts":
        fit = FitFacts.of(model, model.overall, review.priors.get(None, PriorSums()))
        return Facts(model, review, failures(model, review.evidence), fit)

    def groups(self) -> dict[str, FitFacts]:
        return {
            name: FitFacts.of(self.model, group, self.review.priors.get(name, PriorSums()))
            for name, group in self.model.groups.items()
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
        return values.low == values.high and self.review.in_sample > 0 and self.review.evidence.count > 1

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
