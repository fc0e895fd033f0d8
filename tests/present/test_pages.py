import html
import re
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import numpy as np
import pytest

import shrinkwise as sw
from tests.drawn import awkward
from tests.present.test_plots import AWKWARD


@pytest.fixture
def words(tmp_path, monkeypatch):
    """The text of a report, whose pictures are not drawn."""
    monkeypatch.setattr("shrinkwise.present.plots.picture", lambda *_: b"")

    def read(fit, *label, **options):
        fit.report(tmp_path / "report.html", *label, **options)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        body = page[page.index("<main>") : page.index("</main>")]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())

    return read


def test_a_series_gives_the_standings_at_its_latest_observed_time(words):
    table = {
        "town": np.repeat(["a", "b", "c"], 4),
        "year": np.tile([2020, 2021, 2022, 2023], 3),
        "y": [9, 9, 1, None, 2, 2, 5, None, 0, 1, 3, None],
    }
    fit = sw.shrink(sw.Normal("y", 0.01), table, within="town", over="year")
    standings = words(fit).partition("In the latest year: best first")[2].partition("How sure")[0]
    assert re.findall(r"\b([abc]) Its [^/]*? (202\d)", standings) == [(each, "2022") for each in "bca"]


def test_the_report_says_among_which_rows_one_is_best(words):
    fit = sw.shrink(sw.Binomial("deaths", "people"), COUNTS)
    assert "highest true figure in the table." in words(fit, chance_best=True)
    assert "among the rows with the same town." in words(fit, chance_best=True, among="town")


COUNTS = {
    "deaths": [3, 9, 20, 4],
    "people": [500, 700, 900, 1200],
    "town": list("aabb"),
    "or": [1, 2, 3, 0.5],
}


@pytest.mark.parametrize(
    ("observed", "per", "measure"),
    [
        (sw.Binomial("deaths", "people"), None, "deaths per people"),
        (sw.Poisson("deaths", "people"), 100_000, "deaths per 100,000 people"),
        (sw.Poisson("deaths"), None, "deaths"),
        (sw.Binomial(rate="or", trials="people"), 100, "or per 100"),
        (sw.Binomial([1, 2, 3, 4], 10), None, "successes per trial"),
        (sw.Ratio("or", 0.1, 9), None, "or (ratio)"),
        (sw.Grouped("deaths", unit="town"), None, "mean deaths, by town"),
    ],
)
def test_the_title_says_what_was_measured(observed, per, measure, words):
    assert words(sw.shrink(observed, COUNTS, per=per)).startswith(f"Estimates of {measure} This table")


def test_the_report_leads_with_the_best_and_the_worst(words):
    fit = sw.shrink(sw.Binomial([1, 60, 30, 10, 35], [1, 100, 100, 100, 100]), method="ml")
    text = words(fit, list("abcde"))
    assert f"b has the highest estimate, {fit.estimate[1]:.3f} (likely {fit.lower[1]:.3f} to" in text
    assert "d has the lowest estimate" in text
    assert "a has the highest raw figure, 1.000 (trials: 1)" in text
    text = words(fit, list("abcde"), lowest=True, title="Faults")
    assert text.startswith("Faults")
    assert text.index("d has the lowest") < text.index("b has the highest")


def test_rows_of_one_name_are_told_apart_by_their_groups_and_show_their_sizes(words, rng):
    table = {"product": [f"Product {each}" for each in range(8)] * 3, "region": np.repeat(["N", "S", "W"], 8)}
    table |= {"visits": np.arange(1200, 1224), "sales": np.append(rng.binomial(1200, 0.1, 23), 400)}
    for option in ("by", "within"):
        text = words(sw.shrink(sw.Binomial("sales", "visits"), table, **{option: "region"}), "product")
        assert "Product 7 (W) has the highest" in text
        assert "product region visits Raw figure" in text
        assert " W 1,223 " in text
        assert "Highest in each region" in text


def test_rows_that_nothing_else_tells_apart_get_their_numbers(words):
    fit = sw.shrink(sw.Normal([1, 5, 9], 1), method="naive")
    assert "Name Row Standard error" in words(fit, ["a", "b", "a"])
    assert "a (row 3) has the highest" in words(fit, ["a", "b", "a"])
    assert "Name Row" not in words(fit, ["a", "b", "c"])


def test_it_says_when_units_were_adjusted_for_a_factor(words, rng):
    film, rater = rng.integers(0, 20, (2, 600))
    table = {"film": film, "rater": rater, "stars": rng.normal(film / 10 + rng.normal(size=20)[rater])}
    fit = sw.shrink(sw.Grouped("stars", unit="film"), table, factors=["rater"])
    assert "the mean of stars over its records, adjusted for differences in rater." in words(fit)
    assert '"rater" varies within units' in str(fit)


def test_what_was_asked_is_shown(words):
    table = {"y": [0.0, 1, 9], "control": [True, False, False]}
    fit = sw.shrink(sw.Normal("y", 1), table, method="naive")
    text = words(fit, above=1, top=1, chance_best=True, control="control")
    assert "Chance above 1 Expected rank Likely ranks Chance of top 1 Chance of being best Lift over" in text
    assert "-1.0 to 3.0 50% 2.2 2 to 3 <1% <1% 1.0 -1.8 to 3.8 76%" in text
    assert "Chance" not in words(fit)


def test_it_says_what_rows_were_compared_with_and_keeps_the_jargon_for_last(words, rng):
    n = rng.integers(5, 500, 400)
    fit = sw.shrink(
        sw.Normal(rng.normal(0.3 * np.log(n), np.hypot(0.1, n**-0.5)), n**-0.5, n=n), sizes="fixed"
    )
    plain, technical = words(fit).rsplit("For statisticians", 1)
    low, high = re.search(r"about as much data\. .* from ([\d.]+) to ([\d.]+)\. The less", plain).groups()
    assert [float(low), float(high)] == pytest.approx([fit.target.min(), fit.target.max()], abs=0.01)
    assert not re.search(r"\b(sd|λ|prior|variance|method)\b", plain)
    assert " sd " in technical
    assert (plain + technical).count("less squared error") + technical.count("Squared error") == 1
    assert "all the other rows. That figure is" in words(
        sw.shrink(sw.Normal(rng.normal(0, 2, 30), 1), method="ml")
    )


def test_a_row_is_told_how_far_it_moved(words):
    text = words(sw.shrink(sw.Normal([2.0, -1.0, 0.5, 4.0], se=[1, 1, 2, 3]), method="ure", toward=0))
    assert (
        "4.0 (Standard error: 3.0), and it was compared with 0.0. Its own data say little, so it moved 90%"
        in text
    )


def test_predictions_keep_the_name_of_what_was_measured_and_numbered_units_their_column(words):
    table = {"y": [1, 5, 6, 12, 11], "x": [1, 2, 3, 4, 5], "shop": [7, 8, 9, 10, 11]}
    model = sw.shrink(sw.Normal("y", 1), table, covariates=["x"], method="ml").model
    text = words(model.predict(table), "shop")
    assert text.startswith("Estimates of y, by shop")
    assert "shop 11 has the highest" in text
    assert "Raw figure" not in text


def test_where_nothing_was_shrunk_no_row_is_said_to_have_moved(words):
    text = words(sw.shrink(sw.Normal(range(20), 1), method="naive"))
    assert "Nothing was shrunk" in text
    assert "No row moved" in text
    assert not re.search("compared with|toward|allows for luck", text)


@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.filterwarnings("error")
def test_every_table_has_a_report(case, words, rng):
    assert not re.search(r"\b(nan|inf|None)\b", words(AWKWARD[case](rng)).split("For statisticians")[1])


def test_a_long_table_with_long_names_gives_a_small_page_that_says_it_is_a_selection(rng, tmp_path):
    y = rng.normal(0, 2, 50_000)
    names = np.char.add(np.arange(50_000).astype(str), " name" * 100)
    sw.shrink(sw.Normal(y, rng.uniform(0.5, 2, 50_000)), method="ure").report(tmp_path / "long.html", names)
    text = (tmp_path / "long.html").read_text(encoding="utf-8")
    assert len(text.encode()) < 3e6
    assert "a selection of 3,000 of the 50,000 rows" in text
    assert f">{y.argmax()} name" in text


def test_a_failed_check_is_shown_first_and_no_gain_is_claimed(words, rng):
    text = words(sw.shrink(sw.Normal(rng.normal(0, 0.3, 50), 1)))
    assert "No gain is claimed" in text
    assert text.index("Take care: the values scatter only") < text.index("Who is best")


def test_a_stray_row_is_called_by_its_name(words, rng):
    fit = sw.shrink(sw.Normal(np.append(rng.normal(0, 1.4, 99), 40), 1))
    assert "mistakes: shop 99." in words(fit, [f"shop {each}" for each in range(100)])


def test_reports_in_several_threads_are_alike_and_never_touch_matplotlibs_settings(tmp_path, monkeypatch):
    fit, before = sw.shrink(sw.Normal([1, 5, 9, 4], 1), method="ml"), dict.copy(mpl.rcParams)
    changed = []
    monkeypatch.setattr(mpl.RcParams, "__setitem__", lambda self, *item: changed.append(item))
    paths = [tmp_path / f"{each}.html" for each in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fit.report, paths))
    assert not changed
    assert dict.copy(mpl.rcParams) == before
    assert len({path.read_bytes() for path in paths}) == 1


def test_a_report_that_fails_leaves_the_old_one(rng, tmp_path):
    (tmp_path / "old.html").write_text("old")
    with pytest.raises(sw.InputError, match='unknown column "nme"'):
        awkward(rng).report(tmp_path / "old.html", label="nme")
    assert (tmp_path / "old.html").read_text() == "old"


def test_a_notebook_shows_the_summary_and_the_first_rows(rng):
    table = {"y": rng.normal(0, 2, 40), "<b>x</b>": rng.normal(size=40)}
    page = sw.shrink(sw.Normal("y", 1), table, covariates=["<b>x</b>"])._repr_html_()
    assert page.count("<tr>") == 11
    assert "and 30 more" in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "<b>" not in page
