import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import shrinkwise as sw

COUNTS = "shrink in.csv --successes k --trials n --method ml"
ESTIMATES = "shrink in.csv --estimate y --se se --method reml"


@pytest.fixture
def units(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    n = rng.integers(200, 3000, 48)
    return pl.DataFrame(
        {
            "id": [f"u{row}" for row in range(48)],
            "region": np.repeat(list("abcd"), 12),
            "year": np.tile(["2020", "2021", "2022"], 16),
            "n": n,
            "k": rng.binomial(n, rng.uniform(0.05, 0.2, 48)),
            "y": rng.normal(0, 1, 48).round(3),
            "se": rng.uniform(0.2, 1, 48).round(3),
        }
    )


def pool(units, *by):
    weight = pl.col("se") ** -2
    sums = [
        pl.col("n", "k").sum(),
        ((pl.col("y") * weight).sum() / weight.sum()).round(3),
        (weight.sum() ** -0.5).round(3),
    ]
    return units.group_by(by, maintain_order=True).agg(sums) if by else units.select(sums)


def stacked(*parts):
    return pl.concat(parts, how="diagonal")


LAYOUTS = {
    "last": lambda units: stacked(units, pool(units)),
    "first": lambda units: stacked(units[:0], pool(units), units),
    "among the rows": lambda units: stacked(units[:9], pool(units), units[9:]),
    "twice": lambda units: stacked(units, pool(units), pool(units)),
    "of one group": lambda units: stacked(units, pool(units, "region")[1]),
    "by group": lambda units: stacked(units, pool(units, "region"), pool(units)),
    "by two labels": lambda units: stacked(units, pool(units, "region", "year"), pool(units, "region")),
    "under each run": lambda units: (
        stacked(units, pool(units, "region")).sort("region", maintain_order=True).drop("region")
    ),
    "over each run": lambda units: (
        stacked(units[:0], pool(units, "region"), units).sort("region", maintain_order=True).drop("region")
    ),
}


def check(table, command, printed):
    table.drop_nulls("id").write_csv("in.csv")
    clean = printed(command)
    table.write_csv("in.csv")
    output = printed(command)
    assert (output["shrunk_status"] == "total").to_list() == table["id"].is_null().to_list()
    assert_frame_equal(output.drop_nulls("id"), clean)


@pytest.mark.parametrize("command", [COUNTS, ESTIMATES])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_total_comes_out_with_a_status_and_changes_no_estimate(layout, command, units, printed):
    # The rounded errors of groups of four leave room for doubt.
    doubtful = (layout, command) == ("by two labels", ESTIMATES)
    check(LAYOUTS[layout](units), command + " --skip-totals" * doubtful, printed)


def test_the_total_of_a_group_need_not_have_its_label(units, printed):
    check(stacked(units, pool(units, "year").drop("year")), COUNTS, printed)


def test_a_grand_total_may_stand_above_runs_that_end_with_theirs(units, printed):
    check(stacked(units[:0], pool(units), LAYOUTS["under each run"](units)).drop("region"), COUNTS, printed)


@pytest.mark.parametrize("layout", ["first", "last", "by group"])
def test_totals_are_found_in_a_table_too_large_for_memory(layout, units, printed, streamed, monkeypatch):
    monkeypatch.setattr("shrinkwise.cli.totals.MAX_CANDIDATES", 12)
    check(LAYOUTS[layout](units).drop("year"), COUNTS, printed)


def test_a_group_of_one_row_has_its_total_too(units, printed):
    check(LAYOUTS["by group"](units[:37]), COUNTS, printed)


def test_a_mean_weighted_by_another_column_is_a_total(units, printed):
    mean = units.select(
        pl.col("n").sum(), ((pl.col("y") * pl.col("n")).sum() / pl.col("n").sum()).round(3), se=0.2
    )
    check(stacked(units, mean), ESTIMATES, printed)


def test_what_is_left_out_is_reported_even_when_quiet(units, run):
    with open("in.csv", "w") as file:
        file.write(LAYOUTS["last"](units).write_csv() + "Source: the till\n")
    said = run(f"{COUNTS} -q").stderr
    assert 'not data: row 51 ("Source: the till")' in said
    assert "totals of other rows: row 50" in said
    assert run(f"{COUNTS} -q --keep-totals").stdout.count(",ok\n") == 49


@pytest.mark.parametrize(
    ("rows", "command"),
    [
        ("id,k,n\nALL,3,410\nAML,1,120\nCML,0,35\nCLL,1,12\nNHL,1,230\n", COUNTS),
        ("id,k,n\nShell,31,410\nBP,12,120\nEni,9,230\nTotal,52,759\n", COUNTS),
        ("id,k,n\nShell,31,410\nBP,12,120\nEni,9,230\nTotal,53,760\n", COUNTS),
        ("id,y,se\nShell,1,1\nBP,2,1\nEni,3,1\nTotal,6,1\n", ESTIMATES),
        ("id,y,se\nShell,1.25,1.1\nBP,2.5,1.1\nEni,3.75,1.1\nOverall,2.5,1.1\n", ESTIMATES),
    ],
)
def test_a_row_that_is_only_named_like_a_total_or_partly_adds_up_is_a_unit(rows, command, units, printed):
    assert set(printed(command.replace("in.csv", "-"), input=rows)["shrunk_status"]) == {"ok"}


@pytest.mark.parametrize(
    "rows", ["a,1,10\nb,2,10\nc,1,10\nd,4,30\n", "a,31,412\nb,,120\nc,19,233\nd,54,765\n"]
)
def test_a_doubtful_total_is_a_question(rows, units, refused, printed):
    with open("in.csv", "w") as file:
        file.write(f"id,k,n\n{rows}")
    assert all(words in refused(COUNTS) for words in ('row 5 ("d', "--skip-totals", "--keep-totals"))
    assert printed(f"{COUNTS} --skip-totals")["shrunk_status"][-1] == "total"
    assert printed(f"{COUNTS} --keep-totals")["shrunk_status"][-1] == "ok"


@pytest.mark.parametrize("with_fixed_effect", [False, True])
@pytest.mark.parametrize("method", ["dersimonian-laird", "reml"])
def test_a_random_effects_pool_is_a_question(method, with_fixed_effect, units, refused, printed):
    studies = units.select("id", "y", "se")
    tau_squared = sw.shrink(sw.Normal("y", "se"), studies, method=method).model.spread
    weight = 1 / (pl.col("se") ** 2 + tau_squared)
    mean = studies.select(y=(pl.col("y") * weight).sum() / weight.sum(), se=weight.sum() ** -0.5)
    table = stacked(
        studies, pool(units).select("y", "se")[: int(with_fixed_effect)], mean.select(pl.all().round(3))
    )
    check(table, f"{ESTIMATES} --skip-totals", printed)
    assert f"row {len(table) + 1}" in refused(ESTIMATES)


@pytest.mark.parametrize("step", [5, 10])
def test_a_total_is_found_though_every_count_was_rounded(step, units, printed):
    table = stacked(units, pool(units)).with_columns((pl.col("n", "k") / step).round().cast(int) * step)
    check(table, COUNTS, printed)


def test_a_total_that_takes_in_unlisted_cases_is_a_question(units, refused):
    stacked(units, pool(units).with_columns(pl.col("n") + 900, pl.col("k") + 130)).write_csv("in.csv")
    assert "row 50" in refused(COUNTS)


def test_one_run_of_counts_may_have_a_total_of_its_own(units, printed):
    check(stacked(units[:5], pool(units[:5]), units[5:]).drop("region", "year"), COUNTS, printed)


def test_a_total_is_not_among_the_top_rows_or_counted_as_shrunk(units, run):
    stacked(units, pool(units)).write_csv("in.csv")
    said = run(f"{COUNTS} --top 40 --mean-over top").stderr
    units.write_csv("in.csv")
    clean = run(f"{COUNTS} --top 40 --mean-over top").stderr
    assert set(clean.splitlines()) <= set(said.splitlines())


def test_a_saved_model_of_ratios_finds_their_pool(units, printed):
    stacked(units, pool(units)).with_columns(pl.col("y").exp().round(4)).write_csv("in.csv")
    fitted = printed("shrink in.csv --ratio y --se se --method reml --save model.json")
    assert fitted["shrunk_status"][-1] == "total"
    assert_frame_equal(printed("apply model.json in.csv"), fitted)


def test_raw_rows_that_are_left_out_are_reported_even_when_quiet(units, run):
    stacked(units, pl.DataFrame({"y": [0.3, 0.4]})).write_csv("in.csv")
    assert "no id: 2." in run("shrink in.csv --value y --unit region -q").stderr


def test_a_row_that_sums_estimates_and_their_errors_is_a_question(units, refused):
    stacked(units, units.select(pl.col("y", "se").sum().round(3))).write_csv("in.csv")
    assert "row 50" in refused(ESTIMATES)


def test_small_counts_that_add_up_by_chance_are_units(rng, units, printed):
    n = rng.integers(1, 6, 6000)
    pl.DataFrame({"group": np.arange(6000) // 3, "n": n, "k": rng.binomial(n, 0.3)}).write_csv("in.csv")
    assert set(printed(COUNTS)["shrunk_status"]) == {"ok"}


@pytest.mark.parametrize("seed", range(5))
def test_shares_of_small_samples_are_units_though_they_have_many_digits(seed, units, printed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 9, 300)
    columns = {
        "group": rng.integers(0, 100, 300),
        "n": n,
        "y": rng.binomial(n, 0.4) / n,
        "se": 0.5 / np.sqrt(n),
    }
    pl.DataFrame(columns).write_csv("in.csv")
    assert set(printed(ESTIMATES)["shrunk_status"]) == {"ok"}


def test_a_total_among_raw_rows_is_no_unit(units, printed):
    stacked(units, pool(units).with_columns(region=pl.lit("all"))).write_csv("in.csv")
    assert printed("shrink in.csv --value k --unit region")["region"].to_list() == list("abcd")


def test_a_row_with_a_bound_gets_no_estimate(units, printed):
    stacked(units.with_columns(pl.col("y").cast(pl.String)), pl.DataFrame({"y": ["250+"]})).write_csv(
        "in.csv"
    )
    last = printed(f"{ESTIMATES} --skip-bounds").row(-1, named=True)
    assert (last["y"], last["shrunk"], last["shrunk_status"]) == ("250+", None, "bound")


def test_the_total_of_a_long_table_with_no_labels_is_found(rng, units, run):
    n = rng.integers(1, 500, 300_000)
    table = pl.DataFrame({"n": n, "k": rng.binomial(n, 0.2)})
    stacked(table, table.sum()).write_parquet("in.parquet")
    said = run("shrink in.parquet --successes k --trials n --method naive -q -o out.parquet").stderr
    assert "totals of other rows: row 300001." in said
