"""Draw docs/images/readme.png from the README's example."""

from pathlib import Path

import matplotlib.pyplot as plt

import shrinkwise as sw

fit = sw.shrink(sw.Binomial("hits", "at_bats"), sw.demo.players(), covariates=["position"])
figure, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
fit.plot("funnel", ax, label="player")
figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "readme.png", dpi=100)
