"""Redraw the pictures and rewrite the tables of docs/talks.md.

    python -m scripts.redraw_talks FOLDER

FOLDER holds baseball2005.csv and the forest files, which that page describes.
"""

import argparse
import re
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import shrinkwise as sw
from scripts import baseball_table, forestry_study

DOCS = Path(__file__).parents[1] / "docs"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#666666"
COMBINERS = {"inverse-variance": (ORANGE, "s"), "james-stein": (BLUE, "o"), "auto": (GREEN, "^")}
UNITS = (20, 50, 150, 500, 2000)
PANELS = {
    "normal": "Means unrelated to variances",
    "dependent": "Means equal to variances",
    "groups": "Two groups",
    "covariates": "Two covariates",
    "binomial": "Binomial",
    "regression": "Ten slopes (regress)",
}


def risk_against_units(draws: int) -> Figure:
    figure = Figure(figsize=(9, 5.6), layout="constrained")
    for ax, (problem, title) in zip(figure.subplots(2, 3, sharex=True).flat, PANELS.items(), strict=True):
        is_regression = problem == "regression"
        parametric = "regress" if is_regression else "ure"
        lines = {
            parametric: ("ure", BLUE, "o-"),
            f"oracle-{parametric}": ("its oracle", BLUE, "--"),
            f"{parametric}-monotone": ("ure-monotone", ORANGE, "s-"),
            f"oracle-{parametric}-monotone": ("its oracle ", ORANGE, ":"),
        }
        lines |= {"pooled": ("least squares", GREY, "x-")} if is_regression else {"ml": ("ml", PINK, "^-")}
        table = sw.simulate(problem, methods=list(lines), p=UNITS, draws=draws)
        for method, (label, colour, style) in lines.items():
            points(ax, table.filter(method=method), "p", fmt=style, color=colour, label=label)
        ax.set(title=title, xscale="log", yscale="log" if is_regression else "linear")
        ax.set_xticks(UNITS, map(str, UNITS))
        ax.minorticks_off()
    figure.supxlabel("Units, p")
    return finished(figure)


def risk_against_bias(draws: int) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    bias, theory = np.linspace(0, 5, 200), sw.theory
    table = sw.simulate(
        "combine", methods=list(COMBINERS), p=25, bias=[0, 0.5, 1, 1.5, 2, 3, 4, 5], draws=draws
    )
    for method, (colour, marker) in COMBINERS.items():
        points(left, table.filter(method=method), "bias", fmt=marker, color=colour, label=method)
    left.plot(bias, theory.inverse_variance_risk(bias), color=ORANGE)
    right.plot(bias, theory.reversed_james_stein_risk(25, bias), "-.", color=PINK, label="Y shrunk toward X")
    fixed = theory.james_stein_risk(25, 2 + 0 * bias, biased_se=0)
    right.plot(bias, fixed, "--", color="black", label="X shrunk toward a point 2 se from θ")
    for ax, title in ((left, "Three ways to combine"), (right, "James-Stein, with other targets")):
        ax.plot(bias, theory.james_stein_risk(25, bias), color=BLUE)
        ax.axhline(1, color=GREY, linewidth=0.8)
        ax.set(title=title, xlabel="Bias of Y, in standard errors", ylim=(0.4, 1.6))
    return finished(figure)


def forests(table: pl.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.subplots(2, 4, sharex=True, sharey=True)
    for ax, ((model, name), panel) in zip(
        axes.flat,
        table.sort("model", maintain_order=True).group_by("model", "forest", maintain_order=True),
        strict=True,
    ):
        for method, (colour, marker) in COMBINERS.items():
            points(ax, panel.filter(method=method), "plots", fmt=f"{marker}-", color=colour, label=method)
        ax.axhline(1, color=GREY, linewidth=0.8)
        ax.set(title=f"{name.title()} (p = {panel['p'][0]})\n{model} model", xscale="log", ylim=(0, 1.25))
        ax.set_xticks(forestry_study.PLOTS_A_STAND, map(str, forestry_study.PLOTS_A_STAND))
        ax.minorticks_off()
    figure.supxlabel("Plots drawn from each stand, m")
    return finished(figure)


def forestry_table(table: pl.DataFrame) -> str:
    def cell(risks: pl.Series) -> str:
        return " / ".join(f"{risk:.2f}" for risk in risks)

    rows = [
        [
            name.title(),
            model,
            *(cell(panel.filter(plots=m)["relative_risk"]) for m in forestry_study.PLOTS_A_STAND),
        ]
        for (name, model), panel in table.group_by("forest", "model", maintain_order=True)
    ]
    return baseball_table.markdown(
        ["forest", "model", *(f"m = {m}" for m in forestry_study.PLOTS_A_STAND)], rows
    )


def points(ax: Axes, table: pl.DataFrame, x: str, **style: object) -> None:
    ax.errorbar(
        table[x], table["relative_risk"], 2 * table["relative_risk_se"], markersize=4, elinewidth=0.8, **style
    )


def finished(figure: Figure) -> Figure:
    entries = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
        ax.spines[["top", "right"]].set_visible(False)
        ax.title.set_fontsize(9.5)
    figure.legend(
        entries.values(),
        entries.keys(),
        loc="outside upper center",
        ncols=len(entries),
        frameon=False,
        fontsize=9,
    )
    figure.supylabel("Risk, over that of the raw values", fontsize=11)
    return figure


def rewrite(name: str, table: str) -> None:
    """Replace the table that follows the comment with this name."""
    page = DOCS / "talks.md"
    text, count = re.subn(
        rf"(<!-- {name} -->\n\n)(\|.*\n)+", lambda found: f"{found[1]}{table}\n", page.read_text("utf-8")
    )
    if count != 1:
        raise SystemExit(f"{page} has no table marked {name}")
    page.write_text(text, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=200)
    options = parser.parse_args()
    rewrite("baseball", baseball_table.normal_table(options.folder / "baseball2005.csv"))
    rewrite("baseball counts", baseball_table.binomial_table(options.folder / "baseball2005.csv"))
    study = forestry_study.study(options.folder, options.draws)
    rewrite("forestry", forestry_table(study))
    (DOCS / "images").mkdir(exist_ok=True)
    forests(study).savefig(DOCS / "images/forestry.png", dpi=100)
    risk_against_bias(options.draws).savefig(DOCS / "images/risk-against-bias.png", dpi=100)
    risk_against_units(options.draws).savefig(DOCS / "images/risk-against-units.png", dpi=100)


if __name__ == "__main__":
    main()
