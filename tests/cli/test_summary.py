import json
from pathlib import Path

import pytest

import shrinkwise as sw

SHRINK = "shrink in.csv --estimate y --method ure -o out.csv --summary summary.json"


def saved():
    return json.loads(Path("summary.json").read_text(encoding="utf-8"))


def test_the_json_is_the_dict_that_python_gives(table, run):
    result = run(f"{SHRINK} --se se --by region --strict")
    assert result.exit_code == 0
    assert saved() == sw.shrink(sw.Normal("y", "se"), table, method="ure", by="region").summary()
    assert saved()["text"] == result.stderr.strip()
    assert saved()["passed"]
    assert list(saved()["groups"]) == ["north", "south", "west"]


@pytest.mark.parametrize("stream", [False, True])
def test_strict_writes_everything_and_then_fails_with_its_own_status(stream, table, run, request):
    if stream:
        request.getfixturevalue("streamed")
    assert run(f"{SHRINK} --se 5").exit_code == 0
    for name in ("out.csv", "summary.json"):
        Path(name).unlink()
    result = run(f"{SHRINK} --se 5 --strict --quiet")
    assert result.exit_code == 3
    assert result.stderr.startswith("Check: the values scatter only")
    assert len(Path("out.csv").read_text().splitlines()) == 61
    assert [each["name"] for each in saved()["failed_checks"]] == ["too little scatter"]
    assert (saved()["rows"], saved()["passed"], saved()["gain"]) == (60, False, None)


def test_the_summary_may_not_replace_the_input(table, refused):
    assert "would change the input" in refused("shrink in.csv --estimate y --se se --summary in.csv")


def test_the_report_has_every_label_the_answers_and_the_headers_own_words(table, run):
    options = "--label id --label region --top 3 --above 0.5 --mean-over all --report report.html"
    assert run(f"shrink in.csv --successes @7 --trials @6 --method ml {options}").exit_code == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert "<h1>Estimates of hits per n, by id, region</h1>" in page
    assert all(words in page for words in ("Chance of top 3", "Chance above 0.5", "Mean over 60 rows"))


def test_a_series_is_drawn_for_the_unit_that_is_named(table, run, refused):
    fit = "shrink in.csv --estimate y --se se --within region --over n -o out.csv --plot series series.svg"
    assert run(f"{fit} --series west").exit_code == 0
    assert "region: west" in Path("series.svg").read_text()
    assert 'did you mean "west"' in refused(f"{fit} --series wesst")
