"""A linear rule that says why it was chosen."""

from dataclasses import dataclass

from shrinkwise.core.storage import stored
from shrinkwise.rules.linear import LinearRule


@stored("explained-linear")
@dataclass(frozen=True, kw_only=True)
class ExplainedRule(LinearRule):
    notes: tuple[str, ...]

    def findings(self) -> list[str]:
        return list(self.notes)
