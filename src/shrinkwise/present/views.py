"""The ways that a result shows itself. Plotting and templates are loaded only when they are used."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from shrinkwise.atomic import replacing
from shrinkwise.present.selection import namer, quoting
from shrinkwise.present.summary import summary
from shrinkwise.results.decisions import Decisions
from shrinkwise.tables.columns import Column

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Views(Decisions):
    def __repr__(self) -> str:
        label = self._usual_label()
        names = None if label is None else quoting(namer(self, label))
        return "\n".join([summary(self.fitted, self.tally, names), *self._notes()])

    def _repr_html_(self) -> str:
        from shrinkwise.present.pages import notebook_table

        return notebook_table(self, repr(self), self._usual_label())

    def _notes(self) -> list[str]:
        """What there is to say about how the table was read."""
        return []

    def _usual_label(self) -> Column:
        """The columns that name the rows, if the result knows of any."""
        return None

    def plot(self, kind: str = "lines", ax: "Axes | None" = None, label: Column = None) -> "Axes":
        """Draw on `ax`, or on a new figure, and return the axes.

        `kind` is "lines", "funnel", "forest", "shrinkage", "risk" or "prior". `label` is a column or an
        array of names for the rows. Of a long table, a plot shows a selection, and says so.
        """
        from shrinkwise.present.plots import plot

        return plot(self, kind, ax, self._usual_label() if label is None else label)

    def report(self, path: str | os.PathLike[str], label: Column = None) -> None:
        """Write one HTML page, which needs no network, for a reader who is no statistician."""
        from shrinkwise.present.pages import report_page

        page = report_page(self, self._notes(), self._usual_label() if label is None else label)
        with replacing(Path(path)) as temporary:
            temporary.write_text(page, encoding="utf-8", newline="")
