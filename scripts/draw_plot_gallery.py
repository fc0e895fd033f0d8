"""Draw the picture in docs/plots-and-reports.md: `python scripts/draw_plot_gallery.py`."""

from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import shrinkwise as sw
from shrinkwise.present.plots import PLOTS

PICTURE = Path(__file__).parents[1] / "docs/images/plots.png"


def main() -> None:
    players = sw.demo.players()
    fit = sw.shrink(sw.Binomial("hits", "at_bats"), players.filter(players["at_bats"] >= 30))
    figure = Figure((14, 8.6), layout="constrained")
    for panel, kind in zip(figure.subfigures(2, 3).flat, PLOTS, strict=False):
        fit.plot(kind, panel.add_subplot(), label="player")
    figure.savefig(PICTURE, dpi=85)
    # A palette makes the file a third of the size.
    Image.open(PICTURE).convert("RGB").quantize(128, dither=Image.Dither.NONE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
