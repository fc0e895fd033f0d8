"""Save a model of each kind that has no file yet, with the estimates that it gave.

Every later release must open these files, so one that has been released is never made again.
Run `python tests/saved_models/make.py`.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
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
}


# These are fitted to many copies of the table, as large tables get rules of their own.
LARGE_KINDS = {
    "auto-large": (NORMAL, {}),
    "auto-large-poisson": (POISSON, {}),
    "ure-monotone-large": (sw.Normal("y", variance="se"), {"method": "ure-monotone"}),
}


def draw_table(rows=48):
    rng = np.random.default_rng(0)
    x, se, n = rng.normal(size=rows), rng.uniform(0.5, 2, rows), rng.integers(3, 40, rows)
    truth = rng.normal(x, 1.5)
    table = pl.DataFrame({"y": rng.normal(truth, se), "se": se, "x": x, "n": n}).with_columns(
        hits=rng.binomial(n, rng.beta(3, 6, rows)),
        a=rng.normal(truth + 1),
        b=rng.normal(truth, 2),
        kind=rng.choice(list("uvw"), rows),
        unit=np.arange(rows) // 4,
    )
    table.write_csv(HERE / "table.csv", float_precision=3)


if __name__ == "__main__":
    if not (HERE / "table.csv").exists():
        draw_table()
    table, record = pl.read_csv(HERE / "table.csv"), HERE / "estimates.json"
    estimates = json.loads(record.read_text()) if record.exists() else {}
    for kind, (observed, options) in (KINDS | LARGE_KINDS).items():
        if not (path := HERE / f"{kind}.model.json").exists():
            model = sw.fit_model(
                observed, pl.concat([table] * (2500 if kind in LARGE_KINDS else 1)), **options
            )
            model.save(path)
            estimates[kind] = model.apply(None, table).estimate[:8].tolist()
    record.write_text(json.dumps(estimates) + "\n")
