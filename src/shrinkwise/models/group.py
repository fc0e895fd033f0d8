"""One fit, and which rule each row gets from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Mask, Selection
from shrinkwise.core.design import Design
from shrinkwise.core.rows import SKIPS, Rows
from shrinkwise.families import Family
from shrinkwise.models.incomplete import GAP_POINTS, Incomplete
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.noise.model import NoiseModel
from shrinkwise.rules.base import Rule
from shrinkwise.rules.raw import RawRule


@dataclass(frozen=True)
class GroupModel:
    rule: Rule | None
    """None if there were too few rows."""
    design: Design
    noise: NoiseModel | None
    count: int
    """How many rows the fit learnt from."""
    gap_points: int = GAP_POINTS

    def family(self, declared: Family) -> Family:
        """The family that the rule was fitted in."""
        return self.noise.family(declared) if self.noise else declared

    def parts(self, family: Family, rows: Rows) -> Iterator[Part]:
        """A learnt range was only inferred, so a new row that is plainly beyond it keeps its own value."""
        if self.noise is None or not (is_beyond := self.noise.refutes(rows)).any():
            yield from self._parts(family, rows)
            return
        beyond, inside = np.flatnonzero(is_beyond), np.flatnonzero(~is_beyond)
        yield Part(beyond, Status.OUT_OF_RANGE, RawRule(family), rows[beyond], family)
        for part in self._parts(family, rows[inside]) if len(inside) else ():
            yield replace(part, at=inside[part.at])

    def _parts(self, family: Family, rows: Rows) -> Iterator[Part]:
        rows, family = moderated(self.noise, rows), self.family(family)
        cause = Status.TOO_FEW if self.rule is None else Status.OK
        unseen = [(Status.UNSEEN_GROUP, ~self.rule.knows(rows))] if self.rule else []
        unseen += [(Status.UNSEEN_CATEGORY, levels < 0) for levels in self.design.levels_of(rows)]
        if rows.are_ordinary and not any(these.any() for _, these in unseen):
            yield self._observed(slice(None), cause, self._rule_for(cause, family), rows, family)
            return

        # A later cause overrides an earlier one.
        causes, seen = np.full(len(rows), cause, np.int8), is_observed(rows)
        for cause, these in unseen:
            causes[these] = cause
        if self.rule and rows.covariates:
            causes[~rows.covariates.complete()] = Status.MISSING_COVARIATE
        if self.rule:
            causes[~has_target(rows)] = Status.NO_TARGET
        causes[np.isfinite(rows.value) & np.isnan(rows.noise)] = Status.NO_STANDARD_ERROR
        for code, name in enumerate(() if rows.skip is None else SKIPS, 1):
            causes[rows.skip == code] = Status[name.upper()]
        for cause in Status:
            if not (these := causes == cause.value).any():
                continue
            rule = self._rule_for(cause, family)
            if cause.is_left_alone:
                at = np.flatnonzero(these)
                alone = Rows(rows.value[at], np.full(len(at), np.nan), by=rows.by and rows.by[at])
                yield Part(at, cause, RawRule(family), alone, family)
                continue
            if len(at := np.flatnonzero(these & seen & (rows.noise != 0))):
                yield self._observed(at, cause, rule, rows[at], family)
            if len(at := np.flatnonzero(these & seen & (rows.noise == 0))):
                yield Part(at, Status.EXACT, rule, rows[at], family)
            if len(at := np.flatnonzero(these & ~seen)):
                blank = replace(rows[at], value=np.full(len(at), np.nan), noise=np.full(len(at), np.inf))
                status = cause if cause in (Status.TOO_FEW, Status.NO_TARGET) else Status.PREDICTED
                yield Part(at, status, rule, blank, family)

    def _observed(self, at: Selection, status: Status, rule: Rule, rows: Rows, family: Family) -> Part:
        if rows.shared_noise is not None:
            rows = replace(rows, shared_noise=None) if isinstance(rule, RawRule) else unshared(rows)
        return Part(at, status, rule, rows, family, common_scale=self.noise is None)

    def _rule_for(self, cause: Status, family: Family) -> Rule:
        if self.rule is None or cause == Status.NO_TARGET:
            return RawRule(family)
        if cause in (Status.OK, Status.UNSEEN_GROUP):
            return self.rule
        if isinstance(self.rule, RawRule) and self.rule.pooled:
            return RawRule(family, Incomplete(self.rule.pooled, self.design, self.gap_points))
        return Incomplete(self.rule, self.design, self.gap_points)


def moderated(noise: NoiseModel | None, rows: Rows) -> Rows:
    return noise.moderate(rows) if noise else rows


def is_observed(rows: Rows) -> Mask:
    return np.isfinite(rows.value) & np.isfinite(rows.noise)


def has_target(rows: Rows) -> Mask:
    """A target that shares all of a row's error has nothing to add to it."""
    present = np.ones(len(rows), bool) if rows.target is None else np.isfinite(rows.target)
    return present if rows.shared_noise is None else present & ~(rows.shared_noise >= rows.noise)


def unshared(rows: Rows) -> Rows:
    """Only the error that the target doesn't share can be shrunk away, so that is a method's `noise`."""
    if rows.shared_noise is None:
        return rows
    target_noise = None if rows.target_noise is None else np.maximum(rows.target_noise - rows.shared_noise, 0)
    return replace(rows, noise=rows.noise - rows.shared_noise, target_noise=target_noise)
