from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from scipy import stats

import shrinkwise as sw

NORMAL = sw.Normal("y", "se")
SHRINK = "shrink in.csv --estimate y --se se --method ure"

OBSERVED = {
    "--estimate y --se se": NORMAL,
    "--estimate y --se 0.5 --df 9": sw.Normal("y", 0.5, df=9),
    "--estimate y --variance se": sw.Normal("y", variance="se"),
    "--estimate y --sd se --n n": sw.Normal("y", sd="se", n="n"),
    "--estimate y --lower low --upper high": sw.Normal("y", lower="low", upper="high"),
    "--estimate y --margin se --input-level 0.9": sw.Normal("y", margin="se", level=0.9),
    "--ratio y --lower low --upper high": sw.Ratio("y", "low", "high"),
    "--successes hits --trials n": sw.Binomial("hits", "n"),
    "--rate rate --trials n": sw.Binomial(rate="rate", trials="n"),
    "--count hits": sw.Poisson("hits"),
    "--rate rate --exposure n": sw.Poisson(rate="rate", exposure="n"),
    "--count hits --exposure n --dispersion 0.5": sw.NegativeBinomial("hits", "n", dispersion=0.5),
    "--mean y --n n --shape 2": sw.Gamma("y", "n", shape=2),
    "--mean y --noise 't(5, scale=0.5)'": sw.LocationScale("y", noise=stats.t(5, scale=0.5)),
    "--mean y --n n --coefficients 1,0,0.5": sw.Quadratic("y", "n", coefficients=(1, 0, 0.5)),
}

OPTIONS = {
    "--toward -1.5": {"toward": -1.5},
    "--toward wls": {"toward": "wls"},
    "--toward guess": {"toward": "guess"},
    "--covariate guess --covariate region": {"covariates": ["guess", "region"]},
    "--category code": {"categories": ["code"]},
    "--covariate code --category code": {"categories": ["code"]},
    "--covariate n --label n": {"covariates": ["n"]},
    "--by region": {"by": "region"},
    "--by region --by code": {"by": ["region", "code"]},
    "--loss-weights n --level 0.8": {"loss_weights": "n", "level": 0.8},
    "--bounds 4, --max-move 0.5": {"bounds": (4, None), "max_move": 0.5},
}


@pytest.mark.parametrize("options", OBSERVED)
def test_each_kind_of_observation_gives_what_python_gives(options, table, printed):
    expected = sw.shrink(OBSERVED[options], table, method="ure").to_frame()
    assert_frame_equal(printed(f"shrink in.csv {options} --method ure"), expected)


@pytest.mark.parametrize("options", OPTIONS)
def test_each_option_gives_what_python_gives(options, table, printed):
    expected = sw.shrink(NORMAL, table, method="ure", **OPTIONS[options]).to_frame()
    assert_frame_equal(printed(f"{SHRINK} {options}"), expected)


def test_the_default_method_and_its_summary_are_those_of_python(table, run):
    result = run("shrink in.csv --count hits --exposure n --per 1000")
    assert result.stderr.strip() == str(sw.shrink(sw.Poisson("hits", "n"), table, per=1000))


def test_combine_takes_several_biased_estimates(table, printed):
    expected = sw.combine(NORMAL, ["guess", "later"], table, method="james-stein").to_frame()
    command = "combine in.csv --estimate y --se se --biased guess --biased later --method james-stein"
    assert_frame_equal(printed(command), expected)


@pytest.mark.parametrize("file", ["in.csv", "in.parquet"])
@pytest.mark.parametrize("options", ["", "--covariate region --covariate guess", "--by region"])
def test_a_streamed_file_gives_what_one_in_memory_gives(file, options, table, run, request):
    table.write_parquet("in.parquet")
    command = f"shrink {file} --estimate y --se se --method reml {options} -o out.parquet"
    summary, whole = run(command).stderr, pl.read_parquet("out.parquet")
    request.getfixturevalue("streamed")
    assert run(command).stderr == summary
    assert_frame_equal(pl.read_parquet("out.parquet"), whole)


def test_standard_input_may_be_any_format(table, printed):
    table.write_parquet("in.parquet")
    for file in ("in.csv", "in.parquet"):
        assert_frame_equal(
            printed(SHRINK.replace("in.csv", "-"), input=Path(file).read_bytes()), printed(SHRINK)
        )


def test_a_header_that_is_a_number_wins_over_the_number(table, printed):
    expected = printed(SHRINK)["shrunk"]
    table.rename({"y": "2024", "se": "1"}).write_csv("in.csv")
    assert printed("shrink in.csv --estimate 2024 --se 1 --method ure")["shrunk"].equals(expected)


def test_the_named_numbers_of_a_text_file_become_floats_in_parquet(table, run):
    run(f"{SHRINK} -o out.parquet")
    assert_frame_equal(pl.read_parquet("out.parquet", columns=["id", "y", "se"]), table["id", "y", "se"])


@pytest.mark.parametrize("is_streamed", [False, True])
def test_an_error_names_the_row_in_the_file(is_streamed, table, refused, request):
    if is_streamed:
        request.getfixturevalue("streamed")
    rows = table.with_columns(se=pl.when(pl.col("id") == "049").then(-0.3).otherwise("se")).write_csv()
    Path("in.csv").write_text("A title\n\n" + rows)
    assert 'column "se", row 53: -0.3 is negative' in refused(SHRINK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "say which columns hold what was observed"),
        ("--estimate y --se sse", 'unknown column "sse"; did you mean "se"'),
        ("--estimate y --se se --method rml", '"reml"'),
        ("--successes hits --trials n --se se", "--se does not go with --successes"),
        ("--estimate y --ratio y --lower low --upper high", "--ratio does not go with --estimate"),
        ("--ratio y --lower low", "--lower needs --upper"),
        ("--mean y --n n", "--mean needs --shape"),
        ("--mean y --noise describe", "not a distribution"),
        ("--mean y --noise t", "t takes df"),
        ("--estimate y --se se --bounds 0", "not a pair"),
        ("--estimate y --se se --input-level 0.9", "--input-level goes with"),
        ("--estimate y", "--estimate needs its precision: --se, "),
        ("--estimate y --se se --margin se", "--se and --margin both"),
        ("--estimate y --sd se", "--sd needs --n"),
        ("--successes hits", "--successes needs --trials"),
        ("--estimate y --se se --max-move -1", "--max-move must be"),
        ("--estimate y --se se --level 95", "--level must be"),
        ("--estimate y --se max_move", 'unknown column "max_move"'),
        ("--estimate y --se se --above 5%", '--above "5%": write a plain number'),
        (
            "--estimate y --se se --name guess",
            'already has a column "guess"; choose another prefix with --name',
        ),
    ],
)
def test_bad_options_get_one_message(options, message, table, refused):
    assert message in refused(f"shrink in.csv {options}")


@pytest.mark.parametrize(("options", "stated"), [("", 0.9), ("--input-level 0.99", 0.99)])
def test_level_is_that_of_the_margins_too_unless_they_have_their_own(options, stated, table, printed, run):
    command = f"shrink in.csv --estimate y --margin se --method ure --level 0.9 {options}"
    expected = sw.shrink(sw.Normal("y", margin="se", level=stated), table, method="ure", level=0.9)
    assert_frame_equal(printed(command), expected.to_frame())
    assert f"margins were read as {stated:.0%} ones" in run(command).stderr


def test_a_category_that_is_named_like_a_row_keeps_its_number(table, run):
    table.with_columns(seat="row " + table["code"].cast(str)).write_csv("in.csv")
    assert "seat[row 2]" in run(f"{SHRINK} --covariates seat").stderr


def test_coefficients_can_be_saved_for_each_group(table, run):
    run(f"{SHRINK} --covariate guess --by region --save-coefficients slopes.csv")
    model = sw.fit_model(sw.Normal("y", "se"), table, method="ure", covariates=["guess"], by="region")
    saved = pl.read_csv("slopes.csv").filter(group="west", coefficient="guess")
    west = model.groups["west"]
    assert saved.row(0)[2:] == pytest.approx((west.coefficients["guess"], west.coefficient_se["guess"]))


def test_a_workbook_is_overwritten_only_if_no_other_sheet_is_lost(table, run, refused):
    command = SHRINK.replace("in.csv", "in.xlsx -o in.xlsx --overwrite")
    with xlsxwriter.Workbook("in.xlsx") as book:
        table.write_excel(book)
        table.write_excel(book)
    assert "would lose its other sheets" in refused(command)
    table.write_excel("in.xlsx")
    assert run(command).exit_code == 0


def test_percent_signs_are_not_scaled_twice(table, refused):
    Path("in.csv").write_text("rate,n\n12%,50\n14%,100\n")
    assert "percent signs" in refused("shrink in.csv --rate rate --trials n --per 100")


@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_summary_names_the_row_in_the_file(is_streamed, table, run, request):
    if is_streamed:
        request.getfixturevalue("streamed")
    rows = table.with_columns(y=pl.when(pl.col("id") == "049").then(500).otherwise("y")).write_csv()
    Path("in.csv").write_text("A title\n\n" + rows.replace("\n020,", "\n\n020,"))
    assert "row 54" in run(SHRINK).stderr
    run(f"{SHRINK} --report page.html")
    assert "row 54 badly" in Path("page.html").read_text(encoding="utf-8")
