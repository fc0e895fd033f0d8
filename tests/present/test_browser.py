import io

import numpy as np
import pytest

import shrinkwise as sw

ODD_NAMES = [
    "<script>document.title='x'</script>",
    '"><img src=x>',
    "{{ 7*7 }} & $a^$",
    "José 東京",
    "a\x00b\n" + "w" * 300,
]
PEOPLE = ["Łukasz Møller", "O'Brien, Mary-Anne", "shop 120", "shop 12", "!!!"]
ODD_COLUMN = '"><b>sales</b>'


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(1)
    names = [*ODD_NAMES, *PEOPLE, *(f"store {number}" for number in range(110))]
    sales = np.append([90, -90, 70, -70, 60], rng.normal(0, 20, 115)) * 10_000
    sales[17] = np.nan
    table = {
        "name": names,
        ODD_COLUMN: sales,
        "<b>x</b>": rng.normal(size=120),
        "code": rng.permutation([-2, -10, 0.25, 0.5, *range(1, 117)]).astype(str),
    }
    observed = sw.Normal(ODD_COLUMN, np.linspace(7e4, 9e4, 120))
    return sw.shrink(observed, table, covariates=["<b>x</b>"], method="ure")


@pytest.fixture(scope="module")
def report(shops, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "shops.html"
    shops.report(path, label=["name", "code"], above=0, top=5)
    return path


@pytest.fixture
def page(opened, report):
    return opened(report)


def names(page):
    return page.locator("#rows summary").all_text_contents()


def column(page, heading):
    return page.locator(f'#rows td[data-label="{heading}"]').all_text_contents()


def test_every_picture_shows(page):
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4


def test_the_users_text_stays_text(page):
    assert names(page)[:4] == ODD_NAMES[:4]
    assert "<b>x</b>" in page.locator("main").inner_text()
    assert page.locator("script").count() == 1
    assert page.locator("b").count() == 0
    assert page.title() == f"Estimates of {ODD_COLUMN}, by name, code"


def test_the_table_sorts_by_number_both_ways_with_gaps_last(page):
    for descending in (True, False):
        page.get_by_role("button", name="Raw figure").click()
        *numbers, last = (each.replace(",", "") for each in column(page, "Raw figure"))
        assert numbers == sorted(numbers, key=float, reverse=descending)
        assert last == ""


def test_names_that_are_numbers_sort_as_numbers_and_sorting_returns_to_the_top(page):
    box = page.locator(".tall")
    assert box.evaluate("box => { box.scrollTop = 900; return box.scrollTop; }") == 900
    page.get_by_role("button", name="code").click()
    assert [float(each) for each in column(page, "code")] == [-10, -2, 0.25, 0.5, *range(1, 117)]
    assert box.evaluate("box => box.scrollTop") == 0


def test_the_search_ignores_case_accents_punctuation_and_word_order(page):
    for typed, name in {
        "JOSE": "José 東京",
        "東京": "José 東京",
        "moller lukasz": PEOPLE[0],
        "mary anne obrien": PEOPLE[1],
        "O’Brien MaryAnne": PEOPLE[1],
        "!!!": "!!!",
    }.items():
        page.get_by_label("Search").fill(typed)
        assert names(page) == [name]
        assert page.locator("#found").inner_text() == "1 found"
    page.get_by_label("Search").fill("")
    assert len(names(page)) == 120


def test_an_exact_match_comes_first_and_says_why_it_moved(page):
    page.get_by_label("Search").fill("12 Shop")
    assert names(page) == ["shop 12", "shop 120"]
    first, second = page.locator("#rows details").all_inner_texts()
    assert "it was compared with" in first
    assert second == "shop 120"


def test_a_search_for_a_row_outside_the_selection_points_to_the_output_file(opened, rng, tmp_path):
    labels = [f"site {each}" for each in range(5000)]
    sw.shrink(sw.Normal(rng.normal(0, 2, 5000), 1), method="ure").report(tmp_path / "long.html", labels)
    page = opened(tmp_path / "long.html")
    absent = sorted(set(labels) - set(names(page)), key=lambda name: int(name[5:]))
    # The first is the start of other names, and the last is not.
    for name in absent[0], absent[-1]:
        page.get_by_label("Search").fill(name)
        assert "in the output file" in page.locator("#found").inner_text()


def test_on_a_phone_every_number_and_status_is_whole_and_on_the_screen(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    cut = """cells => cells.filter(cell => cell.getBoundingClientRect().right > 390
        || cell.scrollWidth > cell.clientWidth + 1).length"""
    assert page.locator("tbody td").evaluate_all(cut) == 0
    assert page.locator("#rows td.status", has_text="predicted").is_visible()
    assert page.locator("img").first.bounding_box()["width"] > 350


def test_every_printed_page_of_the_table_has_its_headings_and_its_last_column(page):
    pypdf = pytest.importorskip("pypdf")
    pages = pypdf.PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    texts = [" ".join(each.extract_text().split()) for each in pages]
    of_table = [text for text in texts if text.count("store ") > 20]
    assert len(of_table) >= 3
    assert all("Compared with" in text and "Status" in text for text in of_table)
    assert all(f"store {number} " in " ".join(texts) for number in range(110))
