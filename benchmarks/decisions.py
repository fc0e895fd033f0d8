"""Print the simulated figures in docs/decisions.md: `PYTHONPATH=tests python benchmarks/decisions.py`."""

import numpy as np
from drawn import FAMILIES, draw

import shrinkwise as sw
from shrinkwise.results.checks import failures
from shrinkwise.results.gain import gain

DRAWS = {8: 100, 30: 100, 300: 50, 3000: 20}


def outcomes(family, rows, rng):
    truth, observed = draw(family, rows, rng)
    fit = sw.shrink(observed)
    scale, top = fit.settings.scale.from_user, np.argsort(-fit.raw)[: max(rows // 10, 1)]
    truth, stated = scale(truth), gain(fit.tally.sums, fit.tally.luck)
    true_gain = 1 - np.square(scale(fit.estimate) - truth).sum() / np.square(scale(fit.raw) - truth).sum()
    whole, winners = fit.mean(), fit.mean(top)
    return (
        scale(whole.lower) <= truth.mean() <= scale(whole.upper),
        scale(winners.lower) <= truth[top].mean() <= scale(winners.upper),
        stated.low <= true_gain <= stated.high,
        bool(failures(fit.fitted, fit.tally.evidence)),
    )


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for rows, draws in DRAWS.items():
        shares = np.mean([outcomes(family, rows, rng) for family in FAMILIES for _ in range(draws)], axis=0)
        print(f"| {rows:,} | {draws * len(FAMILIES)} |", *(f"{share:.1%} |" for share in shares))
