"""Units that are compared with the others of their group: what is believed of each, and what they share."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Labels
from shrinkwise.models.group import Part
from shrinkwise.models.unusual import Wrapper
from shrinkwise.results.blocks import collect_blocks
from shrinkwise.results.estimates import Estimates
from shrinkwise.rules.base import Rule
from shrinkwise.rules.nested import NestedRule
from shrinkwise.tables.columns import Column


@dataclass(frozen=True)
class Rivals:
    """On the scale that is shrunk. A row with no group or no estimate has the code -1."""

    groups: Labels
    mean: Array
    variance: Array
    shared: Array
    """Rows × factors. The product of two rows of one group is the covariance of their true values."""

    @staticmethod
    def of(result: Estimates, within: Column) -> "Rivals":
        """Groups are `within`; or else those of the fit's `within` or `by`; or else the whole table."""
        rows, everyone = result.rows, Labels(np.zeros(len(result), np.intp), np.array(["all"]))
        given = None if within is None else result.table.columns().labels(within, "within")
        groups = given or _crossed(rows.by, rows.within) or everyone
        models = result.fitted.overall, *result.fitted.groups.values()
        factors = max(
            1 + len(nested.fitted.coefficients) if (nested := _nested(each.rule)) else 0 for each in models
        )
        shrinkage = result.shrinkage if factors else np.zeros(len(result))

        def believe(part: Part) -> tuple[Array, ...]:
            posterior, shared = part.rule.posterior(part.rows), np.zeros((factors, len(part.rows)))
            if nested := _nested(part.rule):
                errors = np.nan_to_num(nested.target_errors(part.rows)).T
                shared[: len(errors)] = errors * shrinkage[part.at]
            return posterior.mean, posterior.variance, *shared

        mean, variance, *shared = collect_blocks(result, believe, 2 + factors)
        groups = Labels(np.where(np.isnan(mean), -1, groups.codes), groups.names)
        nests = _crossed(rows.by, rows.within) or everyone
        related = _is_constant(nests.codes, groups)
        return Rivals(groups, mean, variance, np.reshape(shared, (factors, len(mean))).T * related[:, None])


def _nested(rule: Rule | None) -> NestedRule | None:
    while isinstance(rule, Wrapper):
        rule = rule.inner
    return rule if isinstance(rule, NestedRule) else None


def _crossed(by: Labels | None, within: Labels | None) -> Labels | None:
    """A name that recurs under `by` is another group."""
    if by is None or within is None:
        return by or within
    pairs = (by.codes + 1) * len(within.names) + within.codes
    _, first, codes = np.unique(pairs, return_index=True, return_inverse=True)
    return Labels(np.where(within.codes < 0, -1, codes), np.append(within.names, "")[within.codes[first]])


def _is_constant(values: Codes, groups: Labels) -> Array:
    """Whether all the rows of each row's group have one value."""
    one, constant = np.zeros(len(groups.names) + 1, np.intp), np.ones(len(groups.names) + 1)
    one[groups.codes] = values
    constant[groups.codes[values != one[groups.codes]]] = 0
    return constant[groups.codes]
