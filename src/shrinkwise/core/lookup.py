"""Find labels among very many names, pass after pass."""

import numpy as np

from shrinkwise.core.arrays import Codes
from shrinkwise.core.labels import Labels, Names


class Lookup:
    """Like `Labels.locate`, but the chunks of one table, which share their names, share one search."""

    def __init__(self, known: Names) -> None:
        self.known = known
        self._last: tuple[Names, Codes] | None = None

    def __reduce__(self) -> tuple[type, tuple[Names]]:
        return Lookup, (self.known,)

    def locate(self, labels: Labels) -> Codes:
        if len(labels.names) > 4 * len(self.known):
            return labels.locate(self.known)
        last = self._last
        if last is None or last[0] is not labels.names:
            every = Labels(np.append(np.arange(len(labels.names)), -1), labels.names)
            last = self._last = labels.names, every.locate(self.known)
        return last[1][labels.codes]
