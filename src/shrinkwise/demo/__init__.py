"""A small real table to try shrinkwise on."""

from __future__ import annotations

from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


def players() -> pl.DataFrame:
    """Every Major League Baseball player who batted in 2018, with his 2019 season as a hold-out.

    Columns: `player`, `team`, `league`, `position`, `hits`, `at_bats`, `next_hits` and `next_at_bats`
    (both 0 if he did not bat in 2019). From the Lahman Baseball Database (Sean Lahman, SABR),
    under CC BY-SA 3.0: see NOTICE in this folder.
    """
    import polars as pl

    return pl.read_csv(files(__name__).joinpath("players.csv").read_bytes())
