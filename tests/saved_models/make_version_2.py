"""Save a version 2 file of each kind that has none, and record what it gives.

Run `python tests/saved_models/make_version_2.py`. A file that has been released is never made again.
Before that, `--again` replaces them all.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
from answers import answers, second_table

import shrinkwise as sw

HERE = Path(__file__).parent / "version_2"
NORMAL, BINOMIAL = sw.Normal("y", "se"), sw.Binomial("hits", "n")
CHAIN = [(unit, unit + 1) for unit in range(19)]

KINDS = {
    "auto": (NORMAL, {"covariates": ["kind"], "by": "part"}),
    "npmle": (BINOMIAL, {"method": "npmle", "per": 100, "bounds": (5, None), "max_move": 2}),
    "npmle-large-precise": (sw.Normal("y", 0.03), {"method": "npmle"}),
    "combine": (NORMAL, {"biased": ["a", "b"], "biased_se": [1, "se"]}),
    "curves": (sw.Normal("curved", "se"), {"covariates": ["x", "a"]}),
    "learnt-amounts": (sw.Normal("amount", sd="amount_sd", n="n"), {}),
    "learnt-shares": (sw.Normal("percent", "percent_se"), {}),
    "own-errors": (sw.Normal("delay", "delay_se"), {}),
    "adaptive": (sw.Normal("y", sd="se", n="n"), {"sizes": "adaptive"}),
    "total": (BINOMIAL, {"total": "raw", "total_weights": "n", "total_by": "part"}),
    "ure-monotone": (sw.Poisson("hits", "n"), {"method": "ure-monotone", "covariates": ["x"]}),
    "reml": (NORMAL, {"method": "reml", "covariates": ["x"]}),
    "naive": (sw.Ratio("amount", se="se"), {"method": "naive"}),
    "factors": (BINOMIAL, {"within": "unit", "factors": ["kind", "part"], "covariates": ["x"]}),
    "factors-reml": (NORMAL, {"method": "reml", "factors": ["unit", "kind"]}),
    "time": (NORMAL, {"within": "unit", "over": "time"}),
    "drift": (BINOMIAL, {"within": "unit", "over": "date"}),
    "dates-ml": (sw.Poisson("hits", "n"), {"method": "ml", "within": "unit", "over": "date"}),
    "plane": (NORMAL, {"near": ["east", "north"]}),
    "globe": (BINOMIAL, {"near": sw.LatLon("north", "east")}),
    "neighbours": (NORMAL, {"near": sw.Neighbours("unit", CHAIN)}),
    "structure-combine": (NORMAL, {"within": "unit", "biased": ["a", "b"]}),
    "structure-curves": (sw.Normal("curved", "se"), {"within": "unit", "covariates": ["x"]}),
    "grouped-raters": (sw.Grouped("rated", unit="unit"), {"factors": ["kind"]}),
}


def draw_table(rows=120):
    rng, (unit, time) = np.random.default_rng(0), np.divmod(np.arange(rows), 6)
    x, se, n = rng.normal(size=rows), rng.uniform(0.3, 1, rows), rng.integers(8, 40, rows)
    kind, walk = rng.integers(0, 5, rows), rng.normal(0, 0.4, (rows // 6, 6)).cumsum(axis=1).ravel()
    truth = np.sin(unit / 2) + walk + kind / 3 + rng.normal(0, 0.3, rows)
    y, hits = rng.normal(truth, se), rng.binomial(n, 1 / (1 + np.exp(1 - truth)))
    amounts = [rng.gamma(2, np.exp(mean) / 2, size) for mean, size in zip(truth, n, strict=True)]
    delays = [mean / 20 + rng.lognormal(0, 1, 12) for mean in truth]
    share = rng.binomial(5 * n, 1 / (1 + np.exp(-truth))) / (5 * n)
    columns = {"unit": unit, "time": time, "x": x, "y": y, "se": se, "n": n, "hits": hits} | {
        "kind": np.array(list("stuvw"))[kind],
        "part": np.where(unit < 10, "A", "B"),
        "date": np.datetime64("2020-01-06") + 7 * time,
        "east": rng.normal(unit / 2, 0.1),
        "north": rng.normal(40, 0.3, rows),
        "a": rng.normal(truth + 1, 0.5),
        "b": rng.normal(2 * truth),
        "curved": y + 4 * np.cos(2 * x),
        "rated": y + 2 * kind,
        "amount": list(map(np.mean, amounts)),
        "amount_sd": [each.std(ddof=1) for each in amounts],
        "delay": [each.mean() - 1.6 for each in delays],
        "delay_se": [each.std(ddof=1) / 12**0.5 for each in delays],
        "percent": 100 * share,
        "percent_se": 100 * np.sqrt(share * (1 - share) / (5 * n)),
    }
    pl.DataFrame(columns).write_csv(HERE / "table.csv", float_precision=3)


if __name__ == "__main__":
    if "--again" in sys.argv:
        for path in [*HERE.glob("*.json"), *HERE.glob("*.csv")]:
            path.unlink()
    if not (HERE / "table.csv").exists():
        draw_table()
    table, record = second_table(), HERE / "answers.json"
    found = json.loads(record.read_text()) if record.exists() else {}
    for kind, (observed, options) in KINDS.items():
        if not (path := HERE / f"{kind}.model.json").exists():
            model = sw.fit_model(observed, pl.concat([table] * (1000 if "large" in kind else 1)), **options)
            model.save(path)
            found[kind] = answers(kind, model, table)
    record.write_text(json.dumps(found) + "\n")
