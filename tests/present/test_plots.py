import datetime
import io

import numpy as np
import pytest
from matplotlib import font_manager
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


LONG_NAMES = [
    *(
        f"Northern Regional Health Authority Hospital, {ward} Ward, Building A"
        for ward in ("Heart", "Cancer")
    ),
    *(f"The Very Long Company Name Holdings Limited {number}" for number in (1, 2, 12)),
    *(f"{side} Branch of the Very Long Company Name Holdings" for side in ("East", "West")),
]


def test_long_names_keep_what_tells_them_apart():
    shown = texts(
        plotted(sw.shrink(sw.Normal(range(9, 0, -1), 0.1)), "forest", [*LONG_NAMES, "same", "same"])
    )
    parts = ["Heart", "Cancer", "Limited 1", "Limited 2", "Limited 12", "East", "West", "(row 8)", "(row 9)"]
    assert all(part in name and len(name) <= 28 for part, name in zip(parts, shown, strict=True))


def test_several_labels_and_groups_name_a_row():
    table = {"y": [9, 5, 1], "first": list("aab"), "last": list("xyx"), "team": ["T", "T", "U"]}
    fit = sw.shrink(sw.Normal("y", 0.1), table, by="team")
    assert texts(plotted(fit, "forest", ["first", "last"])) == ["a, x (T)", "a, y (T)", "b, x (U)"]


def chinese_forest():
    fit = sw.shrink(sw.Normal("销量", 1), {"销量": [9, 5, 1]})
    ax = plotted(fit, "forest", ["北京", "Łódź", "上海"])
    for kind in ("png", "pdf", "svg"):
        ax.figure.savefig(io.BytesIO(), format=kind)
    return [*texts(ax), ax.get_xlabel()]


@pytest.mark.filterwarnings("error")
def test_chinese_names_are_drawn_in_any_font_that_has_them(caplog):
    fonts = (
        font_manager.get_font(each.fname) for each in font_manager.fontManager.ttflist if "CJK" in each.name
    )
    if not any(font.get_char_index(ord("销")) for font in fonts):
        pytest.skip("no Chinese font is installed")
    assert chinese_forest() == ["北京", "Łódź", "上海", "销量"]
    assert not caplog.records


@pytest.mark.filterwarnings("error")
def test_names_that_no_font_has_become_row_numbers_without_a_warning(monkeypatch, caplog):
    bundled = [each for each in font_manager.fontManager.ttflist if "mpl-data" in each.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", bundled)
    assert chinese_forest() == ["row 1", "Łódź", "row 3", "Value"]
    assert not caplog.records


def outside_the_funnel(fit, dashes):
    ax = plotted(fit, "funnel")
    (x, lower), (_, upper) = (each.get_data() for each in ax.lines if each.get_linestyle() == dashes)
    at, raw, order = *ax.collections[0].get_offsets().T, np.argsort(x)
    low, high = (np.interp(np.log(at), np.log(x[order]), each[order]) for each in (lower, upper))
    return np.mean((raw < low) | (raw > high))


@pytest.mark.parametrize("family", ["normal", "ratio", "binomial", "poisson"])
def test_the_funnel_with_the_true_scatter_holds_most_rows_and_that_of_noise_does_not(family, rng):
    fit = sw.shrink(draw(family, 2000, rng)[1], method="ml")
    assert 0.01 < outside_the_funnel(fit, "--") < 0.07
    assert outside_the_funnel(fit, ":") > 0.12


def test_the_funnel_of_a_meta_analysis_adds_the_two_variances(rng):
    fit = sw.shrink(draw("normal", 20, rng)[1], method="reml")
    se, upper = plotted(fit, "funnel").lines[-1].get_data()
    np.testing.assert_allclose(upper, fit.target[0] + 1.959964 * np.sqrt(se**2 + fit.model.spread), rtol=1e-5)


def test_a_series_follows_one_unit_in_order_of_time_and_on_to_its_forecast(rng):
    days = [datetime.date(2024, 1, day) for day in (9, 1, 5, 20)]
    table = {"shop": np.repeat([7, 8, 9], 4), "day": days * 3, "y": rng.normal(0, 3, 12)}
    table["y"][7] = np.nan
    fit = sw.shrink(sw.Normal("y", 1), table, within="shop", over="day")
    ax = fit.plot("series", Figure().add_subplot(), unit=8)
    x, y = ax.lines[0].get_data()
    assert list(x.astype("datetime64[D]").tolist()) == sorted(days)
    np.testing.assert_allclose(y, fit.estimate[[5, 6, 4, 7]])
    assert "shop: 8" in texts(ax)
    assert "Not observed" in ax.get_legend_handles_labels()[1]
    with pytest.raises(sw.InputError, match='unknown unit "10"'):
        fit.plot("series", ax, unit=10)


def test_rows_that_share_a_time_are_not_joined(rng):
    fit = sw.shrink(sw.Normal(rng.normal(0, 3, 12), 1), over=np.arange(12) // 3)
    ax = plotted(fit, "series")
    assert ax.lines[0].get_linestyle() == "None"
    limits = np.array(ax.collections[0].get_segments())[:, :, 1]
    np.testing.assert_allclose(limits, np.column_stack([fit.lower, fit.upper]))


def test_a_map_colours_each_place_and_is_not_split_by_the_date_line(rng):
    east, north = rng.uniform(175, 185, 40), rng.uniform(-20, -10, 40)
    table = {"lon": (east + 180) % 360 - 180, "east": east, "lat": north, "y": rng.normal(north)}
    for near in (sw.LatLon("lat", "lon"), ["east", "lat"]):
        fit = sw.shrink(sw.Normal("y", 1), table, near=near)
        dots = plotted(fit, "map").collections[0]
        np.testing.assert_allclose(dots.get_offsets() % 360, np.column_stack([east, north]) % 360)
        assert np.ptp(dots.get_offsets()[:, 0]) < 10
        np.testing.assert_array_equal(dots.get_array(), fit.estimate)


@pytest.mark.parametrize(("kind", "option"), [("series", "over"), ("map", "near")])
def test_a_plot_of_a_structure_that_the_fit_lacks_names_the_option(kind, option):
    with pytest.raises(sw.InputError, match=f"fit with {option}"):
        plotted(sw.shrink(sw.Normal([1, 5, 9], 1)), kind)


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
