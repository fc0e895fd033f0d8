"""Questions that people ask of a result in order to decide."""

from shrinkwise.results.estimates import Estimates


class Decisions(Estimates):
    pass
