import os
import shutil

import numpy as np
import pytest

import shrinkwise as sw
from tests.drawn import awkward

ODD_NAMES = [
    "<script>document.title='x'</script>",
    '"><img src=x>',
    "{{ 7*7 }} & $a^$",
    "José 東京",
    "a\x00b\n" + "w" * 300,
]


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(1)
    names = [*ODD_NAMES, *(f"shop {number}" for number in range(35))]
    sales = np.append([90, -90, 70, -70, 60], rng.normal(0, 20, 35))
    sales[7] = np.nan
    table = {"name": names, "sales": sales, "<b>x</b>": rng.normal(size=40)}
    return sw.shrink(sw.Normal("sales", np.linspace(7, 9, 40)), table, covariates=["<b>x</b>"], method="ure")


@pytest.fixture(scope="module")
def report(shops, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "shops.html"
    shops.report(path, label="name")
    return path


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright")
    program = os.environ.get("SHRINKWISE_CHROMIUM") or shutil.which("chromium")
    if not program:
        pytest.skip("the browser tests need chromium on the PATH, or named in SHRINKWISE_CHROMIUM")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, report):
    page, trouble = browser.new_page(offline=True), []
    page.on("pageerror", trouble.append)
    page.on("console", trouble.append)
    page.on(
        "request", lambda asked: asked.url.startswith(("data:", report.as_uri())) or trouble.append(asked)
    )
    page.goto(report.as_uri())
    yield page
    page.close()
    assert not trouble


def column(page, number):
    return page.locator(f"#rows tbody tr:visible td:nth-child({number})").all_text_contents()


def test_the_report_shows_six_pictures_the_gain_and_the_largest_moves(page, shops):
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
    assert page.locator(".gain").inner_text() in str(shops)
    farthest = np.nanargmax(np.abs(shops.estimate - shops.raw))
    assert page.locator("#moved td").first.inner_text() == ODD_NAMES[farthest]


def test_the_users_text_stays_text(page):
    assert column(page, 1)[:4] == ODD_NAMES[:4]
    assert "<b>x</b>" in page.locator("main").inner_text()
    assert page.locator("script").count() == 1
    assert page.title() == "Shrunk estimates for 40 rows"


def test_the_table_sorts_by_number_both_ways_with_gaps_last(page):
    for descending in (True, False):
        page.get_by_role("button", name="Raw").click()
        *numbers, last = column(page, 2)
        assert numbers == sorted(numbers, key=float, reverse=descending)
        assert last == ""


def test_the_search_ignores_case_and_accents(page):
    page.get_by_label("Search").fill("JOSE")
    assert column(page, 1) == ["José 東京"]
    assert page.locator("#found").inner_text() == "1 found"
    page.get_by_label("Search").fill("")
    assert len(column(page, 1)) == 40


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("img").first.bounding_box()["width"] > 320


def test_a_long_table_with_long_names_gives_a_small_page_that_says_it_is_a_selection(rng, tmp_path):
    y = rng.normal(0, 2, 50_000)
    names = np.char.add(np.arange(50_000).astype(str), '"&' * 100)
    sw.shrink(sw.Normal(y, rng.uniform(0.5, 2, 50_000)), method="ure").report(tmp_path / "long.html", names)
    text = (tmp_path / "long.html").read_text(encoding="utf-8")
    assert len(text.encode()) < 3e6
    assert "a selection of 3,000 of the\n50,000 rows" in text
    assert f">{y.argmax()}&#34;" in text


def test_a_failed_check_is_shown_and_no_gain_is_claimed(rng, tmp_path):
    sw.shrink(sw.Normal(rng.normal(0, 0.3, 50), 1)).report(tmp_path / "tight.html")
    text = (tmp_path / "tight.html").read_text(encoding="utf-8")
    assert "No gain is claimed" in text
    assert "Take care:</strong> the values scatter only" in text


def test_a_stray_row_is_called_by_its_name_and_equal_precision_is_not_plotted(rng, tmp_path):
    y = np.append(rng.normal(0, 1.4, 99), 40)
    sw.shrink(sw.Normal(y, 1)).report(tmp_path / "stray.html", [f"shop {each}" for each in range(100)])
    text = (tmp_path / "stray.html").read_text(encoding="utf-8")
    assert "mistakes: shop 99." in text
    assert text.count("<img") == 4


def test_a_report_that_fails_leaves_the_old_one(rng, tmp_path):
    (tmp_path / "old.html").write_text("old")
    with pytest.raises(sw.InputError, match='unknown column "nme"'):
        awkward(rng).report(tmp_path / "old.html", label="nme")
    assert (tmp_path / "old.html").read_text() == "old"


def test_a_notebook_shows_the_summary_and_the_first_rows(shops):
    html = shops._repr_html_()
    assert html.count("<tr>") == 11
    assert "and 30 more" in html
    assert "&lt;b&gt;x&lt;/b&gt;" in html
    assert "<b>" not in html
