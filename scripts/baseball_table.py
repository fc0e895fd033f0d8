"""Print how well each rule foretells the second half of the 2005 baseball season.

    python scripts/baseball_table.py baseball2005.csv

The file has Brown's (2008) half-season records, which are `batavgs` in the R package rvalues, in the columns
pitcher, at_bats_1, hits_1, at_bats_2 and hits_2. A score is squared error over that of the raw averages.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import shrinkwise as sw

LEAST_AT_BATS = 11
GROUPS = {"All": (0, 1), "Pitchers": (1,), "Others": (0,)}
# As printed in Kou's talk: each group without covariates, then with them.
PRINTED = {
    ("pooled", "ols"): (0.852, 0.242, 0.127, 0.115, 0.378, 0.333),
    ("pooled", "wls"): (1.074, 0.219, 0.127, 0.087, 0.468, 0.290),
    ("moments", "fitted"): (0.593, 0.194, 0.129, 0.117, 0.387, 0.256),
    ("ml", "fitted"): (0.902, 0.207, 0.117, 0.096, 0.398, 0.277),
    ("james-stein", "fitted"): (0.525, 0.184, 0.164, 0.142, 0.359, 0.262),
    ("ure", "ols"): (0.505, 0.203, 0.123, 0.124, 0.278, 0.300),
    ("ure", "wls"): (0.629, 0.188, 0.127, 0.112, 0.385, 0.268),
    ("ure", "fitted"): (0.422, 0.215, 0.123, 0.130, 0.282, 0.310),
    ("ure-monotone", "ols"): (0.409, 0.197, 0.081, 0.097, 0.261, 0.299),
    ("ure-monotone", "wls"): (0.499, 0.184, 0.098, 0.083, 0.336, 0.256),
    ("ure-monotone", "fitted"): (0.419, 0.201, 0.077, 0.126, 0.278, 0.314),
}
COUNT_RULES = [(method, toward) for method in ("ure", "ure-monotone") for toward in ("ols", "fitted")]

Scores = dict[tuple[str, str], list[float]]


def groups(path: Path) -> list[pl.DataFrame]:
    players = pl.read_csv(path).filter(pl.col("at_bats_1") >= LEAST_AT_BATS)
    return [players.filter(pl.col("pitcher").is_in(flags)) for flags in GROUPS.values()]


def arcsine(players: pl.DataFrame, half: int) -> np.ndarray:
    """The average, on a scale where its variance is close to 1/(4·at-bats)."""
    return np.arcsin(
        np.sqrt(((players[f"hits_{half}"] + 0.25) / (players[f"at_bats_{half}"] + 0.5)).to_numpy())
    )


def score(players: pl.DataFrame, estimate: np.ndarray) -> float:
    judged = (players["at_bats_2"] >= LEAST_AT_BATS).to_numpy()
    later, luck = arcsine(players, 2)[judged], np.sum(0.25 / players["at_bats_2"].to_numpy()[judged])
    shrunk, raw = (np.sum((later - each[judged]) ** 2) - luck for each in (estimate, arcsine(players, 1)))
    return float(shrunk / raw)


def normal_scores(path: Path) -> Scores:
    def cell(players: pl.DataFrame, **options: object) -> float:
        observed = sw.Normal(arcsine(players, 1), variance=0.25 / players["at_bats_1"])
        return score(players, sw.shrink(observed, players, **options).estimate)

    cases = [
        (players, covariates) for players in groups(path) for covariates in (None, ["at_bats_1", "pitcher"])
    ]
    return {
        (method, toward): [cell(players, method=method, toward=toward, covariates=x) for players, x in cases]
        for method, toward in [*PRINTED, ("auto", "fitted")]
    }


def binomial_scores(path: Path) -> Scores:
    def cell(players: pl.DataFrame, **options: object) -> float:
        fit = sw.shrink(sw.Binomial("hits_1", "at_bats_1"), players, **options)
        return score(players, np.arcsin(np.sqrt(fit.estimate)))

    return {
        (method, toward): [cell(players, method=method, toward=toward) for players in groups(path)]
        for method, toward in [*COUNT_RULES, ("auto", "fitted")]
    }


def markdown(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def normal_table(path: Path) -> str:
    rows = []
    for rule, scores in normal_scores(path).items():
        printed = [f" ({each:.3f})" for each in PRINTED[rule]] if rule in PRINTED else [""] * len(scores)
        rows.append([*rule, *(f"{ours:.4f}{theirs}" for ours, theirs in zip(scores, printed, strict=True))])
    return markdown(["method", "toward", *(group + mark for group in GROUPS for mark in ("", "+"))], rows)


def binomial_table(path: Path) -> str:
    rows = [[*rule, *(f"{each:.4f}" for each in scores)] for rule, scores in binomial_scores(path).items()]
    return markdown(["method", "toward", *GROUPS], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    file = parser.parse_args().file
    print("Arcsine averages. + is with covariates; the talk's figures are in brackets.\n")
    print(normal_table(file))
    print("\nHits out of at-bats.\n")
    print(binomial_table(file))
