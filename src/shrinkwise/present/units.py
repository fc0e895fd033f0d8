"""What the summary says of raw rows that were gathered into units."""

from collections.abc import Iterator

from shrinkwise.errors import quoted
from shrinkwise.observations.units import Units
from shrinkwise.results.digits import written

_MOST_IDS = 5


def about_units(units: Units, within_variance: float) -> Iterator[str]:
    held = f"{int(units.count.sum()):,} of {units.census['rows']:,}"
    yield f"Each row is a unit; together they hold {held} raw rows."
    if within_variance > 0 and units.count.max() > 1:
        sd, variance = (written(each, each / 1000) for each in (within_variance**0.5, within_variance))
        yield f"Within a unit, values have sd {sd} (variance {variance})."
    elif within_variance > 0:
        yield "No unit has two values, so these rows alone can't tell noise from real differences."
    for factor in units.as_given.adjustment.factors if units.as_given.adjustment else ():
        yield (
            f'"{factor.name}" varies within units, so each unit is adjusted to the average of its '
            f"{len(factor.levels):,} levels."
        )
    yield from left_out(units)


def left_out(units: Units) -> Iterator[str]:
    census, unmatched = units.census, units.unmatched
    if census["without value"]:
        yield f"Raw rows left out for having no value or no weight: {census['without value']:,}."
    if census["without unit"]:
        yield f"Raw rows left out for having no id: {census['without unit']:,}."
    if len(unmatched):
        ids = quoted(", ".join(map(str, row)) for row in unmatched.head(_MOST_IDS).iter_rows())
        more = ", ..." if len(unmatched) > _MOST_IDS else ""
        yield f"Ids left out because they don't match the table of units: {len(unmatched):,} ({ids}{more})."
