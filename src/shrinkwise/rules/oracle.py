"""A linear rule that was chosen knowing the true values."""

from dataclasses import dataclass

from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.rules.linear import LinearRule
from shrinkwise.rules.posterior import Posterior


@stored("oracle-rule")
@dataclass(frozen=True)
class OracleRule(LinearRule):
    """Its target may be far from every row, so it takes its intervals from the `estimated` rule."""

    estimated: LinearRule

    def posterior(self, rows: Rows) -> Posterior:
        return self.estimated.posterior(rows)

    def prior(self, rows: Rows) -> Posterior:
        return self.estimated.prior(rows)
