"""Add a version 1 file for each kind that has none, and record what each file without a record gives.

Run `python tests/saved_models/make.py` with a release that writes version 1.
No file and no record is ever made again.
"""

import json
from functools import partial
from pathlib import Path

import polars as pl
from answers import answers, first_table
from scipy import stats

import shrinkwise as sw

HERE = Path(__file__).parent
NORMAL, BINOMIAL, POISSON = sw.Normal("y", "se"), sw.Binomial("hits", "n"), sw.Poisson("hits", "n")

KINDS = {
    "auto": (NORMAL, {"covariates": ["x"]}),
    "auto-binomial": (BINOMIAL, {}),
    "auto-combine": (NORMAL, {"biased": ["a", "b"]}),
    "auto-hedged": (sw.Normal("se", "se"), {}),
    "auto-steadied": (sw.Normal("se", "se", n=50), {}),
    "npmle": (NORMAL, {"method": "npmle"}),
    "ure": (BINOMIAL, {"method": "ure", "covariates": ["x", "kind"], "per": 100}),
    "ure-monotone": (POISSON, {"method": "ure-monotone", "toward": "wls"}),
    "ml": (sw.NegativeBinomial("hits", "n", dispersion=0.1), {"method": "ml", "covariates": ["x"]}),
    "reml-by": (sw.Normal("y", "se", n="n", df=4), {"method": "reml", "by": "kind"}),
    "moments": (sw.Gamma("se", "n", shape=2), {"method": "moments", "bounds": (0.8, None)}),
    "james-stein": (NORMAL, {"method": "james-stein", "biased": ["a", "b"], "error_covariance": 0.1}),
    "minimax": (sw.LocationScale("y", "n", noise=stats.t(5)), {"method": "minimax", "toward": "a"}),
    "inverse-variance": (NORMAL, {"method": "inverse-variance", "biased": "a", "biased_se": 1}),
    "pooled": (sw.Quadratic("y", "n", coefficients=(1, 0, 0.5)), {"method": "pooled", "max_move": 2}),
    "naive": (sw.Ratio("se", 0.1, 10), {"method": "naive"}),
    "regress": (NORMAL, {"method": "regress", "covariates": ["x", "kind"]}),
    "within": (BINOMIAL, {"method": "ml", "within": "unit"}),
    "within-auto": (NORMAL, {"within": "unit"}),
    "grouped": (sw.Grouped("y", unit="unit", weight="n"), {"method": "buhlmann-straub"}),
    "auto-by": (NORMAL, {"covariates": ["x", "kind"], "by": "part", "level": 0.9}),
    "auto-gamma": (sw.Gamma("se", "n", shape=2), {"covariates": ["x"]}),
    "auto-limited": (POISSON, {"per": 100, "bounds": (25, None), "max_move": 0.5}),
    "auto-location-scale": (sw.LocationScale("y", "n", noise=20), {"toward": 0.5}),
    "auto-negative-binomial": (sw.NegativeBinomial("hits", "n", dispersion=0.1), {"toward": "rate"}),
    "auto-quadratic": (sw.Quadratic("y", "n", coefficients=(9, 0, 0.5)), {}),
    "auto-ratio": (sw.Ratio("ratio", "low", "high"), {"covariates": ["x"]}),
    "auto-explained": (sw.Normal("total", "total_se"), {"covariates": ["x"]}),
    "auto-hedged-covariates": (sw.Normal("follows", "se"), {"covariates": ["x"]}),
    "auto-steadied-limited": (sw.Normal("follows", sd="sd", n="n"), {"covariates": ["x"], "max_move": 0.5}),
    "auto-steadied-combine": (
        sw.Normal("follows", sd="sd", n="n"),
        {"biased": "rate", "error_covariance": 0.1},
    ),
    "auto-combine-errors": (NORMAL, {"biased": ["a", "b"], "biased_se": [1, "se"], "covariates": ["x"]}),
    "npmle-binomial": (BINOMIAL, {"method": "npmle", "covariates": ["x"]}),
    "npmle-explained": (sw.Normal("total", "total_se"), {"method": "npmle"}),
    "npmle-hedged": (sw.Normal("follows", "se"), {"method": "npmle", "covariates": ["x"]}),
    "npmle-steadied": (sw.Normal("follows", sd="sd", n="n"), {"method": "npmle", "covariates": ["x"]}),
    "james-stein-unclipped": (sw.Normal("y", 1.5, df=20), {"method": "james-stein-unclipped"}),
    "naive-covariates": (BINOMIAL, {"method": "naive", "covariates": ["x"]}),
    "ure-weighted": (NORMAL, {"method": "ure", "toward": "ols", "loss_weights": "n", "covariates": ["x"]}),
    "regress-monotone": (BINOMIAL, {"method": "regress-monotone", "covariates": ["x"]}),
    "within-outlier": (sw.Normal("far", "se"), {"within": "unit", "covariates": ["x", "kind"]}),
    "within-outlier-counts": (sw.Poisson("burst", "n"), {"within": "unit", "covariates": ["x"], "per": 100}),
    "within-toward": (BINOMIAL, {"within": "unit", "toward": "rate"}),
    "within-by": (NORMAL, {"method": "reml", "within": "kind", "by": "part"}),
    "grouped-auto": (sw.Grouped("y", unit="unit"), {"covariates": ["a"]}),
    "grouped-binomial": (sw.Grouped("won", unit=["unit", "part"]), {"within": "part"}),
}


# These are fitted to many copies of the table, as large tables get rules of their own.
LARGE_KINDS = {
    "auto-large": (NORMAL, {}),
    "auto-large-poisson": (POISSON, {}),
    "ure-monotone-large": (sw.Normal("y", variance="se"), {"method": "ure-monotone"}),
    "npmle-large": (NORMAL, {"method": "npmle", "covariates": ["x"]}),
    "npmle-large-precise": (sw.Normal("y", 0.03), {"method": "npmle"}),
    "within-large": (sw.Normal("sparse", 1), {"within": "kind"}),
}


def models(table):
    """Each kind, and a function that fits it."""
    for kinds, rows in (KINDS, table), (LARGE_KINDS, pl.concat([table] * 2500)):
        for kind, (observed, options) in kinds.items():
            yield kind, partial(sw.fit_model, observed, rows, **options)
    y, se, x = table.select("y", "se", "x").to_numpy().T
    yield "arrays", lambda: sw.fit_model(sw.Normal(y, se), covariates={"x": x})
    yield "oracle", lambda: sw.oracle(NORMAL, "a", table, covariates=["x"]).model
    yield "regress-origin", lambda: sw.regress(NORMAL, table, covariates=["x", "a"], intercept=False).model


if __name__ == "__main__":
    record = HERE / "answers.json"
    found = json.loads(record.read_text()) if record.exists() else {}
    for kind, fit in models(first_table()):
        if not (path := HERE / f"{kind}.model.json").exists():
            fit().save(path)
        assert json.loads(path.read_text())["version"] == 1, f"delete {path}, and use an earlier release"
        if kind not in found:
            found[kind] = answers(kind, sw.load(path), first_table())
    record.write_text(json.dumps(found) + "\n")
