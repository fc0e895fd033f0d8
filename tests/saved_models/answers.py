"""What a saved model is asked, by the release that saved it and by each later one."""

from pathlib import Path

import polars as pl

import shrinkwise as sw

HERE = Path(__file__).parent


def first_table():
    """That of the version 1 files, with more columns to bring out the rarer kinds of model."""
    y, se, x, n, hits, row = *map(pl.col, ("y", "se", "x", "n", "hits")), pl.int_range(pl.len())
    return pl.read_csv(HERE / "table.csv").with_columns(
        part=pl.when(row < 30).then(pl.lit("A")).when(row < 47).then(pl.lit("B")).otherwise(pl.lit("C")),
        rate=0.33 + x / 50,
        ratio=(y / 4).exp(),
        low=(y / 4 - se / 2).exp(),
        high=(y / 4 + se / 2).exp(),
        total=y.exp(),
        total_se=y.exp() / 5,
        follows=4 * se + y / 2,
        sd=se * n.sqrt() * (se + 0.5),
        far=y + 25 * (row == 2),
        burst=hits + 20 * n * (row == 2),
        sparse=x * 0.9 + 8 * (row % 12 == 0),
        won=(y > 0).cast(int),
    )


def second_table():
    return pl.read_csv(HERE / "version_2" / "table.csv", try_parse_dates=True)


def awkward(rows):
    """Rows with a missing covariate, with a category and groups that are new, and with no value."""
    values = {"y", "hits", "ratio", "total", "follows", "far", "burst", "amount"} & set(rows.columns)
    return pl.concat(
        [
            rows.with_columns(x=None),
            rows.with_columns(kind=pl.lit("new")),
            rows.with_columns(unit=999, part=pl.lit("new")),
            rows.with_columns(**dict.fromkeys(values)),
        ],
        how="vertical_relaxed",
    )


def facts(model):
    own = {name: getattr(model, name) for name in ("spread", "group_spread", "within_variance")}
    own |= {f"coefficient {name}": value for name, value in model.coefficients.items()}
    own |= {f"se {name}": value for name, value in model.coefficient_se.items()}
    for name, group in model.groups.items():
        own |= {f"{name}: {fact}": value for fact, value in facts(group).items()}
    return own


def results(kind, model, table):
    rows = pl.concat([table.head(8), table.tail(2), awkward(table.head(3))], how="vertical_relaxed")
    if kind == "arrays":
        y, se, x = rows.select("y", "se", "x").to_numpy().T
        return [model.apply(sw.Normal(y, se), covariates={"x": x})]
    if kind.endswith("precise"):
        # Between the prior's peaks, estimates depend on the nodes of the table that they are read from.
        return [model.apply(None, {"y": [step / 16 for step in range(-40, 40)]})]
    if kind.startswith("grouped"):
        return [model.apply(None, table)]
    return [model.apply(None, rows), model.predict(rows.gather_every(3))]


def answers(kind, model, table):
    found = results(kind, model, table)
    numbers = {
        name: [float(f"{number:.9g}") for each in found for number in getattr(each, name)]
        for name in ("estimate", "se")
    }
    status = [str(word) for each in found for word in each.status]
    return {"method": model.method, "facts": facts(model), "status": status, **numbers}
