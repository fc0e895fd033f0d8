"""Raw rows, several to a unit."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError, unknown
from shrinkwise.families import BinomialFamily, Family, NormalFamily, PoissonFamily
from shrinkwise.models.settings import Scale
from shrinkwise.observations.base import Observed
from shrinkwise.tables.columns import Column, Columns

FAMILIES: dict[str, Family] = {
    "normal": NormalFamily(),
    "binomial": BinomialFamily(),
    "poisson": PoissonFamily(),
}


@dataclass(frozen=True, eq=False)
class Grouped(Observed):
    """One row for each pupil, plot or click, which give one result for each unit.

    Units come in the order of their first rows; from a lazy table, sorted. A covariate, place, target or
    biased estimate that varies within a unit is averaged over it. Categories and groups must not vary.

    With `over` there is a result for each unit and period, and each unit is followed through time, unless
    `within` names what is. A factor that varies within units, such as the rater, is adjusted for: each
    estimate is then for the factor's average level.

    Parameters
    ----------
    value : column
        What was measured. Rows without a value or a weight are left out of their unit.
    unit : column, or list of columns
        Whose row it is.
    weight : column, optional
        How much each value is an average over, such as claims, trials or exposure.
    family : {"normal", "binomial", "poisson"}, optional
        By default binomial if every value is 0 or 1, and otherwise normal with estimated variances.
    units : table, optional
        A second table with a row for each unit, or each unit and period, joined on those. It sets the rows
        of the result, and other arguments may name its columns. A unit with no raw rows is predicted.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> clicks = {"advert": ["a", "a", "b", "b", "b", "b", "c"], "clicked": [1, 0, 0, 0, 1, 0, 1]}
    >>> sw.shrink(sw.Grouped("clicked", unit="advert"), clicks).raw
    array([0.5 , 0.25, 1.  ])
    """

    value: Column
    _: KW_ONLY
    unit: Column
    weight: Column = None
    family: Literal["normal", "binomial", "poisson"] | Family | None = None
    units: Any = None

    def __post_init__(self) -> None:
        if self.unit is None:
            raise InputError("Grouped needs unit, which says whose row each one is")
        if self.family is not None and self.family not in FAMILIES.values():
            # The classes Normal, Binomial and Poisson serve as well as their names.
            name = str(getattr(self.family, "__name__", self.family)).lower()
            if name not in FAMILIES:
                raise unknown("family", name, FAMILIES)
            object.__setattr__(self, "family", FAMILIES[name])

    @property
    def distribution(self) -> Family:
        return self.family if isinstance(self.family, Family) else NormalFamily()

    def read(self, columns: Columns, scale: Scale) -> Rows:
        raise InputError(
            "Grouped rows can't be used here; give one row for each unit, such as Normal(mean, sd=sd, n=n)"
        )
