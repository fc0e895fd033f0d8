import pytest
from polars.testing import assert_frame_equal

import shrinkwise as sw
from shrinkwise.cli import main

NORMAL = sw.Normal("y", "se")
REGRESS = "regress in.csv --estimate y --se se --covariate guess --covariate n"


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("", {}),
        ("--method ure-monotone --no-intercept", {"method": "ure-monotone", "intercept": False}),
        ("--prior-mean guess=1", {"prior_mean": {"guess": 1}}),
        (
            "--prior-mean 1,0 --prior-covariance '2,1;1,2'",
            {"prior_mean": [1, 0], "prior_covariance": [[2, 1], [1, 2]]},
        ),
    ],
)
def test_regress_gives_what_python_gives_in_memory_and_streamed(options, arguments, table, printed, request):
    expected = sw.regress(NORMAL, table, covariates=["guess", "n"], **arguments).to_frame()
    assert_frame_equal(printed(f"{REGRESS} {options}"), expected)
    request.getfixturevalue("streamed")
    assert_frame_equal(printed(f"{REGRESS} {options}"), expected)


def test_oracle_gives_what_python_gives(table, printed):
    expected = sw.oracle(NORMAL, "truth", table).to_frame()
    assert_frame_equal(printed("oracle in.csv --estimate y --se se --truth truth"), expected)


def test_simulate_runs_a_built_in_problem(printed):
    expected = sw.simulate("dependent", methods=["ure", "ml"], p=[10, 20], draws=3, seed=1, toward=0)
    command = (
        "simulate --problem dependent --method ure --method ml --p 10 --p 20 --draws 3 --seed 1 --toward 0"
    )
    assert_frame_equal(printed(command), expected)


def test_simulate_runs_on_a_table(table, printed):
    expected = sw.simulate(NORMAL, table, methods=["ure"], truth="truth", draws=3)
    assert_frame_equal(
        printed("simulate in.csv --estimate y --se se --truth truth --method ure --draws 3"), expected
    )


@pytest.mark.parametrize(
    ("command", "missing"), [("combine", "--biased"), ("regress", "covariates"), ("oracle", "--truth")]
)
def test_a_command_says_what_it_lacks(command, missing, table, refused):
    assert missing in refused(f"{command} in.csv --estimate y --se se")


@pytest.mark.parametrize("command", main.commands)
def test_help_lists_every_option(command, run):
    shown = run(f"{command} --help").stdout
    flags = [flag for each in main.commands[command].params for flag in each.opts if flag.startswith("-")]
    assert shown.startswith("Usage")
    assert [flag for flag in flags if flag not in shown] == []


@pytest.mark.parametrize(
    ("options", "holdout"),
    [
        ("", None),
        ("--holdout later", "later"),
        ("--holdout-estimate later --holdout-se se", sw.Normal("later", "se")),
    ],
)
def test_compare_gives_what_python_gives(options, holdout, table, printed):
    expected = sw.compare(NORMAL, table, methods=["naive", "reml"], holdout=holdout)
    command = f"compare in.csv --estimate y --se se --method naive --method reml {options}"
    assert_frame_equal(printed(command), expected)


def test_a_regression_can_limit_its_moves(table, printed):
    found = printed("regress in.csv --estimate y --se se --covariate n --max-move 0.5")
    assert ((found["shrunk"] - table["y"]).abs() / table["se"]).max() == pytest.approx(0.5)
