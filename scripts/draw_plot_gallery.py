"""Draw the plots in docs/plots-and-reports.md: six of the demo's batters, and two of generated data."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import shrinkwise as sw

PICTURE = Path(__file__).parents[1] / "docs/images/plots.png"


def weekly_sales(rng: np.random.Generator) -> sw.Result:
    sales = rng.normal(20 + rng.normal(0, 0.6, (12, 30)).cumsum(axis=1), 1.5)
    sales[:, -4:] = np.nan
    table = {"shop": np.repeat(range(1, 13), 30), "week": np.tile(range(1, 31), 12), "sales": sales.ravel()}
    return sw.shrink(sw.Normal("sales", 1.5), table, within="shop", over="week")


def timber(rng: np.random.Generator) -> sw.Result:
    east, north = rng.uniform(0, 10, (2, 400))
    volume = rng.normal(200 + 40 * np.sin(east / 2) * np.cos(north / 3), 30)
    return sw.shrink(
        sw.Normal("volume", 30), {"east": east, "north": north, "volume": volume}, near=["east", "north"]
    )


def main() -> None:
    players, rng = sw.demo.players(), np.random.default_rng(0)
    batters = sw.shrink(sw.Binomial("hits", "at_bats"), players.filter(players["at_bats"] >= 30))
    figure = Figure((17, 8.6), layout="constrained")
    axes = (panel.add_subplot() for panel in figure.subfigures(2, 4).flat)
    for kind in ("lines", "funnel", "forest", "shrinkage", "risk", "prior"):
        batters.plot(kind, next(axes), label="player")
    weekly_sales(rng).plot("series", next(axes))
    timber(rng).plot("map", next(axes))
    figure.savefig(PICTURE, dpi=85)
    # A palette makes the file a third of the size.
    Image.open(PICTURE).convert("RGB").quantize(192, dither=Image.Dither.NONE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
