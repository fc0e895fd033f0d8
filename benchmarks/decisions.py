"""Print the simulated figures in docs/decisions.md: `PYTHONPATH=tests python benchmarks/decisions.py`."""

import numpy as np
from drawn import FAMILIES, draw
from scipy.stats import rankdata

import shrinkwise as sw

TABLES = {8: 60, 32: 60, 300: 30, 3000: 12}


def holds(answer, truth):
    return (answer.lower <= truth) & (truth <= answer.upper)


def outcomes(family, rows, rng):
    truth, observed = draw(family, rows, rng)
    fit, pair, is_control = sw.shrink(observed), np.arange(rows) // 2, np.arange(rows) % 2 == 0
    shrunk, undo = (np.log, np.exp) if family == "ratio" else (np.asarray, np.asarray)
    top, true = np.argsort(-fit.raw)[: max(rows // 10, 1)], shrunk(truth)
    ranks, true_rank = fit.ranks(), rankdata(-truth)
    summary = fit.summary()
    gain = summary["gain"]
    true_gain = 1 - np.square(shrunk(fit.estimate) - true).sum() / np.square(shrunk(fit.raw) - true).sum()
    return (
        holds(fit.mean(), undo(true.mean())),
        holds(fit.mean(top), undo(true[top].mean())),
        holds(fit.lift(is_control, within=pair), undo(true - true[2 * pair]))[~is_control].mean(),
        np.mean(
            (ranks["rank_lower"].to_numpy() <= true_rank) & (true_rank <= ranks["rank_upper"].to_numpy())
        ),
        gain["lower"] <= true_gain <= gain["upper"] if gain else np.nan,
        not summary["passed"],
    )


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for rows, tables in TABLES.items():
        found = [outcomes(family, rows, rng) for family in FAMILIES for _ in range(tables)]
        print(
            f"| {rows:,} | {len(found)} |",
            *(f"{share:.1%} |" for share in np.nanmean(found, axis=0)),
            flush=True,
        )
