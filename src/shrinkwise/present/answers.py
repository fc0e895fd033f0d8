"""What was asked of each row besides its estimate, and the answers: as columns of a file, or of a report."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.errors import InputError
from shrinkwise.observations.base import one_number
from shrinkwise.present.subject import Subject
from shrinkwise.present.table import Field, numbers, spans
from shrinkwise.results.best import contest
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.lift import Lift, lift
from shrinkwise.results.probability import probability
from shrinkwise.results.ranks import rank_columns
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
        if self.relative and self.control is None:
            raise InputError("relative is for lifts, so needs a control")
        if self.among is not None and not (
            self.chance_best or self.expected_loss or self.control is not None
        ):
            raise InputError("among is for chance_best, expected_loss or control; for ranks, use rank_within")

    @property
    def wants_ranks(self) -> bool:
        return self.ranks or self.top is not None or self.rank_within is not None

    @np.errstate(all="ignore")
    def answers(self, result: Estimates) -> "Answers":
        bounded = self.above is not None or self.below is not None
        contested = self.chance_best or self.expected_loss
        best, loss = contest(result, self.among, self.lowest) if contested else (None, None)
        return Answers(
            self,
            probability(result, self.above, self.below) if bounded else None,
            rank_columns(result, self.top, self.rank_within, self.lowest, "rank") if self.wants_ranks else {},
            best if self.chance_best else None,
            loss if self.expected_loss else None,
            None if self.control is None else lift(result, self.control, self.among, self.relative),
        )


@dataclass(frozen=True)
class Answers:
    asked: Asked
    probability: Array | None
    ranks: dict[str, Array]
    chance_best: Array | None
    expected_loss: Array | None
    lift: Lift | None

    def columns(self, name: str) -> dict[str, Array]:
        prefix = "" if name == "shrunk" else f"{name}_"
        found = {
            f"{name}_probability": self.probability,
            **{key.replace("rank", f"{prefix}rank"): each for key, each in self.ranks.items()},
            f"{prefix}chance_best": self.chance_best,
            f"{prefix}expected_loss": self.expected_loss,
            **(self.lift.columns(f"{prefix}lift") if self.lift else {}),
        }
        return {key: each for key, each in found.items() if each is not None}

    def fields(self, subject: Subject, at: Codes) -> list[Field]:
        asked, fields = self.asked, []
        if self.probability is not None:
            ends = {"above": asked.above, "below": asked.below}
            where = " and ".join(
                f"{side} {_threshold(subject, end)}" for side, end in ends.items() if end is not None
            )
            fields.append(_chances(f"Chance {where}", self.probability[at]))
        if self.ranks:
            top, whole = next(key for key in self.ranks if "_top_" in key), np.full(len(at), 99.0)
            among = "" if asked.rank_within is None else f" in {subject.called(asked.rank_within, 'group')}"
            fields += [
                numbers(f"Expected rank{among}", self.ranks["expected_rank"][at], whole / 50),
                spans("Likely ranks", self.ranks["rank_lower"][at], self.ranks["rank_upper"][at], whole),
                _chances(
                    f"Chance of {'lowest' if asked.lowest else 'top'} {top.split('_')[-1]}",
                    self.ranks[top][at],
                ),
            ]
        if self.chance_best is not None:
            fields.append(_chances("Chance of being best", self.chance_best[at]))
        if self.expected_loss is not None:
            digits = np.full(len(at), subject.typical_se)
            fields.append(numbers("Expected loss if chosen", self.expected_loss[at], digits))
        if found := self.lift:
            factor, unit = (100, " (%)") if asked.relative else (1, "")
            name = (
                "Ratio to control" if subject.result.settings.scale.log and not unit else "Lift over control"
            )
            # A control has no lift of its own.
            scale = np.where(found.se[at] > 0, factor, np.nan)
            se = found.se[at] * scale
            se = np.fmin(10 * se, factor * np.median(found.se[found.se > 0]) if (se > 0).any() else se)
            fields += [
                numbers(name + unit, found.estimate[at] * scale, se),
                spans(f"Its likely range{unit}", found.lower[at] * scale, found.upper[at] * scale, se),
                _chances("Chance above control", found.probability[at] * scale / factor),
            ]
        return fields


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
