import json
import re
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


def test_a_report_numbers_rows_as_the_file_does_and_says_what_was_left_out(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    rows = ["a,411,7586", "a,93,2576", ",42,1250", "d,113,2896", "all,659,14308"]
    Path("in.csv").write_text("Campaigns\n\nid,k,n\n" + "\n".join(rows))
    assert run("shrink in.csv --successes k --trials n --label id --report report.html").exit_code == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("a (row 4) has the highest", "<summary>row 6<", "rows: row 8"))
    assert ">0.04605" not in page  # The total is rounded as the other rows are.


def test_a_report_names_the_rows_of_a_series_by_unit_and_time(table, run):
    assert (
        run("shrink in.csv --estimate y --se se --within region --over n --report report.html").exit_code == 0
    )
    assert re.search(
        r"<p>[a-z]+, \d+ has the highest estimate", Path("report.html").read_text(encoding="utf-8")
    )
