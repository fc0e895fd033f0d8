"""The ways that a result shows itself. Plotting and templates are loaded only when they are used."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shrinkwise.present.answers import Answers
from shrinkwise.present.record import record
from shrinkwise.present.subject import Subject
from shrinkwise.present.summary import summary


def as_text(subject: Subject) -> str:
    """Rows are given by number, and units by their ids."""
    units = Subject(subject.result)
    names = (lambda at: [f'"{name}"' for name in units.names(at)]) if subject.result.table.units else None
    return "\n".join([summary(subject.facts, names), *subject.notes])


def as_record(subject: Subject) -> dict[str, Any]:
    return record(subject.facts, as_text(subject))


def as_html(subject: Subject) -> str:
    from shrinkwise.present.pages import notebook_table

    return notebook_table(subject, as_text(subject))


def write_report(
    subject: Subject, answers: Answers, title: str | None, path: Path, **sentences: Sequence[str]
) -> None:
    from shrinkwise.present.pages import report_page

    with np.errstate(all="ignore"):
        page = report_page(subject, answers, title, **sentences)
    path.write_text(page, encoding="utf-8", newline="")
