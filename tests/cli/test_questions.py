import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import shrinkwise as sw

SHRINK = "shrink in.csv --estimate y --se se --method reml"


@pytest.fixture
def fit(table):
    return sw.shrink(sw.Normal("y", "se"), table, method="reml")


@pytest.mark.parametrize(
    ("options", "limits"),
    [("--above 5", {"above": 5}), ("--above 0 --below guess", {"above": 0, "below": "guess"})],
)
def test_probabilities_are_those_of_python_in_memory_and_streamed(options, limits, fit, printed, request):
    expected = pytest.approx(fit.probability(**limits))
    assert printed(f"{SHRINK} {options}")["shrunk_probability"].to_numpy() == expected
    request.getfixturevalue("streamed")
    assert printed(f"{SHRINK} {options}")["shrunk_probability"].to_numpy() == expected


def test_ranks_are_among_all_rows_of_a_streamed_file(fit, printed, streamed):
    expected = fit.ranks(5, lowest=True)[:, -4:]
    assert_frame_equal(printed(f"{SHRINK} --top 5 --lowest").select(expected.columns), expected)


def test_totals_are_printed_even_when_the_summary_is_not(fit, table, run):
    table.with_columns(shipped=pl.col("y") > 6).write_csv("in.csv")
    cases = {
        "--total-over all --weights n": fit.total(weights="n"),
        "--mean-over shipped": fit.mean(table["y"].to_numpy() > 6),
        "--total-over top --top 3": fit.total(np.argsort(fit.estimate)[-3:]),
    }
    for options, expected in cases.items():
        assert run(f"{SHRINK} -q {options}").stderr.strip() == str(expected)


def test_a_question_that_is_half_asked_is_refused(table, refused):
    assert "--top" in refused(f"{SHRINK} --total-over top")
    assert "--total-over" in refused(f"{SHRINK} --weights n")


def test_a_streamed_file_adds_up_to_a_known_total(table, printed, streamed):
    output = printed(f"{SHRINK} --total 30000 --total-weights n")
    assert output["shrunk"].dot(output["n"]) == pytest.approx(30000)


def test_arms_are_compared_within_their_test(table, printed):
    arms = table.with_columns(test=pl.int_range(60) // 4, control=pl.int_range(60) % 4 == 0)
    arms.write_csv("in.csv")
    fit = sw.shrink(sw.Normal("y", "se"), arms, method="reml", within="test")
    output = printed(f"{SHRINK} --within test --chance-best --control control")
    assert output["chance_best"].to_numpy() == pytest.approx(fit.chance_best())
    assert output["lift"].to_numpy() == pytest.approx(fit.lift("control").estimate, nan_ok=True)


def test_losses_relative_lifts_and_ranks_in_groups_are_those_of_python(table, printed, refused):
    table = table.with_columns(first=pl.col("region").is_first_distinct())
    table.write_csv("in.csv")
    fit = sw.shrink(sw.Normal("y", "se"), table, method="reml")
    found = printed(
        f"{SHRINK} --expected-loss --control first --relative --among region --rank-within region"
    )
    np.testing.assert_allclose(found["expected_loss"], fit.expected_loss(within="region"))
    np.testing.assert_allclose(found["lift"], fit.lift("first", within="region", relative=True).estimate)
    np.testing.assert_allclose(found["expected_rank"], fit.ranks(within="region")["expected_rank"])
    assert "--relative is for lifts" in refused(f"{SHRINK} --relative")


def test_two_controls_are_named_by_their_rows_in_the_file(table, refused):
    table.with_columns(control=pl.int_range(len(table)).is_in([0, 5])).write_csv("in.csv")
    assert "rows 2 and 7" in refused("shrink in.csv --estimate y --se se --control control")
