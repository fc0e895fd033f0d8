import numpy as np
import pytest
from matplotlib.figure import Figure

import shrinkwise as sw
from tests.drawn import FAMILIES, awkward, draw

KINDS = ["lines", "funnel", "forest", "shrinkage", "risk", "prior"]


def plotted(fit, kind, label=None):
    ax = Figure().add_subplot()
    assert fit.plot(kind, ax, label) is ax
    return ax


def texts(ax):
    return [each.get_text() for each in (*ax.texts, *ax.get_yticklabels())]


AWKWARD = {
    "every status": awkward,
    "one row": lambda rng: sw.shrink(sw.Normal([1.0], 1)),
    "all equal": lambda rng: sw.shrink(sw.Normal([3.0] * 9, 1)),
    "all exact": lambda rng: sw.shrink(sw.Normal([1.0, 2, 3], 0)),
    "all missing": lambda rng: sw.shrink(sw.Normal([np.nan] * 3, 1)),
    "no events": lambda rng: sw.shrink(sw.Poisson([0] * 9, 10)),
    "single trials": lambda rng: sw.shrink(sw.Binomial([0, 1] * 9, 1)),
    "huge": lambda rng: sw.shrink(sw.Normal(rng.normal(0, 2e100, 30), 1e100), method="ure"),
}


@pytest.mark.parametrize("case", [*FAMILIES, *AWKWARD])
@pytest.mark.filterwarnings("error")
def test_every_plot_can_be_drawn_of_every_table(case, rng):
    fit = AWKWARD[case](rng) if case in AWKWARD else sw.shrink(draw(case, 30, rng)[1])
    figure = Figure()
    for ax, kind in zip(figure.subplots(2, 3).flat, KINDS, strict=True):
        assert fit.plot(kind, ax).get_title("left")
    figure.draw_without_rendering()


def test_a_forest_shows_each_interval_from_the_top_down_in_the_users_units():
    fit = sw.shrink(sw.Poisson([30, 5, 60, 12], 1000), per=100_000)
    ax = plotted(fit, "forest", list("abcd"))
    assert texts(ax) == list("cadb")
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends.T, [fit.lower[[2, 0, 3, 1]], fit.upper[[2, 0, 3, 1]]])
    assert ax.get_xlabel() == "events per 100,000 exposure"


def test_the_risk_curve_is_lowest_at_the_spread_that_ure_chose(rng):
    fit = sw.shrink(draw("normal", 500, rng)[1], method="ure")
    spreads, risks = plotted(fit, "risk").lines[0].get_data()
    assert spreads[risks.argmin()] == pytest.approx(fit.model.spread, rel=0.1)


def test_the_prior_is_drawn_to_the_scale_of_the_histogram(rng):
    ax = plotted(sw.shrink(sw.Normal(rng.normal(0, 2, 5000), 1), method="ml"), "prior")
    x, height = ax.lines[0].get_data()
    assert height.sum() * (x[1] - x[0]) / np.diff(ax.patches[0].get_data().edges)[0] == pytest.approx(
        5000, rel=0.01
    )
    assert np.average(x**2, weights=height) == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("kind", ["lines", "funnel", "forest", "shrinkage"])
def test_a_long_table_shows_a_selection_and_says_so(kind, rng):
    ax = plotted(sw.shrink(draw("normal", 20_000, rng)[1], method="ure"), kind)
    assert any("of 20,000" in text for text in texts(ax))
    assert max(len(each.get_offsets()) for each in ax.collections) <= 3000


def test_one_wild_raw_value_does_not_squash_the_others(rng):
    ax = plotted(sw.shrink(sw.Normal([*rng.normal(0, 2, 30), 5000], [1] * 30 + [4000]), method="ml"), "lines")
    assert ax.get_ylim()[1] < 20
    assert "1 raw off the scale" in texts(ax)


@pytest.mark.parametrize("kind", ["lines", "funnel", "forest", "shrinkage"])
def test_dollar_signs_in_names_are_not_formulas(kind):
    ax = plotted(sw.shrink(sw.Normal([1, 5, 9], [1, 2, 3])), kind, [r"$\broken{$"] * 3)
    ax.figure.draw_without_rendering()
    assert any(r"$\broken{$" in each for each in texts(ax))


def test_units_are_named_by_their_ids():
    fit = sw.shrink(sw.Grouped("y", unit="stand"), {"stand": list("aabbcc"), "y": [1, 2, 5, 6, 9, 11]})
    assert texts(plotted(fit, "forest")) == list("cba")


def test_without_axes_a_plot_makes_its_own():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    ax = sw.shrink(sw.Normal([1, 5, 9], 1)).plot("forest")
    assert ax.figure is plt.gcf()
    plt.close(ax.figure)


def test_an_unknown_plot_is_refused_with_the_nearest_name():
    with pytest.raises(sw.InputError, match='did you mean "funnel"'):
        sw.shrink(sw.Normal([1, 5, 9], 1)).plot("funel")
