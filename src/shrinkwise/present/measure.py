"""What a table's numbers are, in the words of its own columns."""

from collections.abc import Callable
from dataclasses import dataclass

from shrinkwise.models.settings import Settings
from shrinkwise.observations.base import Observed, one_number
from shrinkwise.observations.unobserved import Unobserved

# The arguments of an observation that hold its value and its size, each with a word for when it is an array.
_VALUES = {
    "value": "value",
    "estimate": "value",
    "mean": "mean",
    "rate": "rate",
    "successes": "successes",
    "count": "events",
}
_SIZES = {"trials": "trials", "exposure": "exposure", "weight": "weight", "n": "sample size"}


@dataclass(frozen=True)
class Measure:
    name: str
    """Such as "deaths per 100,000 population"."""
    plain: str
    """The same without the user's words, for where those can't be drawn."""
    definition: str
    size: str
    """What a row's sample size counts."""

    @staticmethod
    def of(observed: Observed, settings: Settings, heading: Callable[[str], str]) -> "Measure":
        observed = observed.like if isinstance(observed, Unobserved) else observed
        given = {name: each for name, each in vars(observed).items() if each is not None}
        scale = settings.scale
        kind, value = _named(given, _VALUES)
        size_kind, size = _named(given, _SIZES)
        value, size = heading(value), heading(size)
        many = f"{scale.per:,.12g}" if scale.per != 1 else ""
        per = f" per {many}" if many else ""
        plain = "Ratio" if scale.log else f"Rate{per}" if settings.is_rate else "Value"
        if kind == "value":
            name = f"{value}{per or ' rate'}" if settings.is_rate else f"mean {value}"
            weighted = f", weighted by {size}" if size_kind else ""
            definition = f"the mean of {value} over its records{weighted}{per and ',' + per}"
            return Measure(name, plain, definition, size if size_kind else "records")
        if scale.log:
            name = "ratio" if value == "value" else f"{value} (ratio)"
            return Measure(name, plain, "the ratio that was given for it, where 1 means no difference", size)
        if kind not in ("successes", "count") or one_number(given[size_kind]) == 1:
            return Measure(value + per, plain, "the one that was given for it", size)
        unit = size if many or size != "trials" else "trial"
        definition = f"its {value} divided by its {size}{many and ', times ' + many}"
        return Measure(
            f"{value} per {many} {unit}" if many else f"{value} per {unit}", plain, definition, size
        )


def _named(given: dict[str, object], words: dict[str, str]) -> tuple[str, str]:
    """The first of these arguments that was given, and what to call it."""
    for kind, word in words.items():
        if kind in given:
            column = given[kind]
            return kind, column if isinstance(column, str) else word
    return "", "sample size"
