from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

FIT = "shrink in.csv --estimate y --se se --method reml --save model.json"


@pytest.mark.parametrize(
    "options", ["", "--covariate guess --category code", "--by region", "--toward guess"]
)
def test_a_saved_model_gives_the_rows_that_it_was_fitted_on_the_same_results(
    options, table, printed, request
):
    fitted = printed(f"{FIT} {options}")
    assert_frame_equal(printed("apply model.json in.csv"), fitted)
    request.getfixturevalue("streamed")
    assert_frame_equal(printed("apply model.json in.csv"), fitted)


def test_columns_may_have_other_names(table, printed):
    fitted = printed(f"{FIT} --by region")
    table.rename({"y": "score", "region": "area"}).write_csv("new.csv")
    applied = printed("apply model.json new.csv --estimate score --se se --by area")
    assert applied["shrunk"].equals(fitted["shrunk"])


@pytest.mark.parametrize(
    ("fit", "old", "option"),
    [
        ("--count hits --exposure n", "hits", "count"),
        ("--estimate y --margin se --level 0.8", "se", "margin"),
    ],
)
def test_what_is_not_named_again_stays_as_it_was_in_the_fit(fit, old, option, table, printed):
    fitted = printed(f"shrink in.csv {fit} --method ure --save model.json")
    table.rename({old: "new"}).write_csv("new.csv")
    assert printed(f"apply model.json new.csv --{option} new")["shrunk"].equals(fitted["shrunk"])


def test_a_category_stays_one_where_the_new_rows_hold_only_digits(table, printed):
    table.with_columns(table["region"].replace("west", "07")).write_csv("in.csv")
    fitted = printed(f"{FIT} --covariate region").filter(region="07")
    fitted.select(table.columns).write_csv("new.csv")
    assert printed("apply model.json new.csv")["shrunk"].to_list() == pytest.approx(
        fitted["shrunk"].to_list()
    )


def test_a_damaged_model_is_refused(table, refused):
    Path("model.json").write_text("{")
    assert "damaged" in refused("apply model.json in.csv")


def test_rows_with_only_covariates_are_predicted(table, printed):
    fitted = printed(f"{FIT} --covariate guess")
    table.select("guess", "id").write_csv("new.csv")
    predicted = printed("apply model.json new.csv --predict")
    assert predicted["shrunk"].to_numpy() == pytest.approx(fitted["shrunk_target"].to_numpy())


@pytest.mark.parametrize("in_passes", [False, True])
def test_a_model_that_reads_no_column_predicts_every_row(in_passes, table, printed, request):
    fitted = printed(FIT)
    if in_passes:
        request.getfixturevalue("streamed")
    predicted = printed("apply model.json in.csv --predict")
    assert predicted["id"].equals(table["id"])
    assert predicted["shrunk"].to_numpy() == pytest.approx(fitted["shrunk_target"].to_numpy())


def test_an_empty_line_loses_no_row_to_predict(table, printed):
    printed(f"{FIT} --covariate region")
    Path("new.csv").write_text("region,name\nnorth,A\n\nsouth,B\nwest,C\n\nSource: a survey\n")
    assert printed("apply model.json new.csv --predict")["name"].to_list() == ["A", "B", "C"]
