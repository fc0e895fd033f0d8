"""What was asked of each row besides its estimate, and the answers: as columns of a file, or of a report."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.decisions.best import contest
from shrinkwise.decisions.lift import lift
from shrinkwise.decisions.probability import probability
from shrinkwise.decisions.ranks import rank_columns
from shrinkwise.errors import InputError
from shrinkwise.observations.base import one_number
from shrinkwise.present.subject import Subject
from shrinkwise.present.table import Field, numbers, spans
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column


@dataclass(frozen=True)
class Asked:
    above: Column = None
    below: Column = None
    ranks: bool = False
    top: int | None = None
    rank_within: Column = None
    lowest: bool = False
    chance_best: bool = False
    expected_loss: bool = False
    control: Column = None
    relative: bool = False
    among: Column = None

    def __post_init__(self) -> None:
        if self.control is None and self.relative:
            raise InputError("relative is for lifts, so needs a control")
        if self.control is None and self.among is not None and not (self.chance_best or self.expected_loss):
            raise InputError("among is for chance_best, expected_loss or control; for ranks, use rank_within")

    @property
    def wants_ranks(self) -> bool:
        return self.ranks or self.top is not None or self.rank_within is not None

    @np.errstate(all="ignore")
    def answers(self, result: Estimates) -> "Answers":
        found = {}
        if self.above is not None or self.below is not None:
            found["shrunk_probability"] = probability(result, self.above, self.below)
        if self.wants_ranks:
            found |= rank_columns(result, self.top, self.rank_within, self.lowest, "rank")
        if self.chance_best or self.expected_loss:
            both = zip(
                ("chance_best", "expected_loss"), contest(result, self.among, self.lowest), strict=True
            )
            found |= {name: values for name, values in both if getattr(self, name)}
        if self.control is not None:
            found |= lift(result, self.control, self.among, self.relative).columns("lift")
        return Answers(self, found)


@dataclass(frozen=True)
class Answers:
    asked: Asked
    found: dict[str, Array]

    def columns(self, name: str) -> dict[str, Array]:
        """Any name but the usual one goes into that of each column."""

        def renamed(key: str) -> str:
            return (
                key.replace("rank", f"{name}_rank")
                if "rank" in key
                else f"{name}_{key.removeprefix('shrunk_')}"
            )

        return self.found if name == "shrunk" else {renamed(key): each for key, each in self.found.items()}

    def fields(self, subject: Subject, at: Codes) -> Iterator[Field]:
        asked, found = self.asked, {name: values[at] for name, values in self.found.items()}
        if "shrunk_probability" in found:
            ends = (("above", asked.above), ("below", asked.below))
            where = (f"{side} {_threshold(subject, end)}" for side, end in ends if end is not None)
            yield _chances(f"Chance {' and '.join(where)}", found["shrunk_probability"])
        if asked.wants_ranks:
            top = next(key for key in found if "_top_" in key)
            among = "" if asked.rank_within is None else f" in {subject.called(asked.rank_within, 'group')}"
            yield numbers(f"Expected rank{among}", found["expected_rank"], 2)
            yield spans("Likely ranks", found["rank_lower"], found["rank_upper"], 99)
            yield _chances(
                f"Chance of {'lowest' if asked.lowest else 'top'} {top.split('_')[-1]}", found[top]
            )
        if asked.chance_best:
            yield _chances("Chance of being best", found["chance_best"])
        if asked.expected_loss:
            yield numbers("Expected loss if chosen", found["expected_loss"], subject.typical_se)
        if asked.control is not None:
            factor, unit = (100, " (%)") if asked.relative else (1, "")
            is_ratio, every_se = subject.result.settings.scale.log and not unit, self.found["lift_se"]
            # A control has no lift of its own.
            scale = np.where(found["lift_se"] > 0, factor, np.nan)
            typical = np.median(every_se[every_se > 0]) if (every_se > 0).any() else np.nan
            se = np.fmin(10 * found["lift_se"], typical) * factor
            yield numbers(
                "Ratio to control" if is_ratio else f"Lift over control{unit}", found["lift"] * scale, se
            )
            yield spans(
                f"Its likely range{unit}", found["lift_lower"] * scale, found["lift_upper"] * scale, se
            )
            yield _chances("Chance above control", found["lift_probability"] * scale / factor)


def _threshold(subject: Subject, end: Column) -> str:
    number = one_number(end)
    return subject.called(end, "its threshold") if number is None else f"{number:,.12g}"


def _chances(heading: str, values: Array) -> Field:
    """Never rounds to a certainty."""
    texts = [
        "" if np.isnan(each) else "<1%" if each < 0.005 else ">99%" if each > 0.995 else f"{each:.0%}"
        for each in values
    ]
    return Field(heading, texts, values.tolist())
