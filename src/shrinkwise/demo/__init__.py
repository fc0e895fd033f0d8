"""A small real table to try shrinkwise on."""

from __future__ import annotations

from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np

from shrinkwise.api.shrink import shrink
from shrinkwise.observations.counts import Binomial

if TYPE_CHECKING:
    import polars as pl

# Fewer later at-bats than this say too little to judge an estimate by (Brown 2008).
_LEAST_LATER_AT_BATS = 11
_LEADER = (
    "  {player:<22}{hits:>6}{at_bats:>9}{raw:>7.3f}{shrunk:>8.3f}"
    "{shrunk_lower:>7.3f} to {shrunk_upper:.3f}{later:>7.3f}"
)


def players() -> pl.DataFrame:
    """Every Major League Baseball player who batted in 2018, with his 2019 season as a hold-out.

    Columns: `player`, `team`, `league`, `position`, `hits`, `at_bats`, `next_hits` and `next_at_bats`
    (both 0 if he did not bat in 2019). From the Lahman Baseball Database (Sean Lahman, SABR),
    under CC BY-SA 3.0: see NOTICE in this folder.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.demo.players().columns[:4]
    ['player', 'team', 'league', 'position']
    """
    import polars as pl

    return pl.read_csv(files(__name__).joinpath("players.csv").read_bytes())


def run() -> str:
    """Shrink the 2018 batting averages, and report how well they foretold those of 2019."""
    table = players()
    fit = shrink(Binomial("hits", "at_bats"), table, covariates=["position"])
    scored = fit.to_frame().with_columns(raw=fit.raw, later=table["next_hits"] / table["next_at_bats"])
    scored = scored.filter(scored["next_at_bats"] >= _LEAST_LATER_AT_BATS)
    raw, shrunk = (np.mean((scored[name] - scored["later"]).to_numpy() ** 2) for name in ("raw", "shrunk"))
    return "\n\n".join(
        [
            "Who can really hit? Batting averages of 2018, from the Lahman Baseball Database (CC BY-SA 3.0).",
            '    sw.shrink(sw.Binomial("hits", "at_bats"), sw.demo.players(), covariates=["position"])',
            str(fit),
            f"The fit never saw 2019, when {len(scored)} of them had {_LEAST_LATER_AT_BATS} at-bats or more.",
            _leaders(scored, "raw"),
            _leaders(scored, "shrunk"),
            f"Over all {len(scored)}, the raw averages missed 2019 by {raw**0.5:.3f} and the shrunk ones by "
            f"{shrunk**0.5:.3f} (root mean square):\n{1 - shrunk / raw:.0%} less squared error, "
            "even with 2019's own luck counted against both.",
        ]
    )


def _leaders(scored: pl.DataFrame, column: str) -> str:
    lines = [f"{f'Best by {column} average':<24}  hits  at-bats    raw  shrunk    95% interval   2019"]
    best = scored.sort(column, "at_bats", descending=True).head(5)
    return "\n".join(lines + [_LEADER.format(**row) for row in best.iter_rows(named=True)])
