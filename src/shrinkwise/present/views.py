"""The ways that a result shows itself."""

from shrinkwise.present.summary import summary
from shrinkwise.results.decisions import Decisions


class Views(Decisions):
    def __repr__(self) -> str:
        return summary(self.fitted, self.tally)
