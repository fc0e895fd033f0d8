"""How factors, times and places are read, saved and read again."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import shrinkwise as sw

Y = sw.Normal("y", "se")
CHAIN = [(f"a{i}", f"a{i + 1}") for i in range(39)]


@pytest.fixture(scope="module")
def table():
    rng, row = np.random.default_rng(0), np.arange(40)
    truth = np.sin(row / 5) + rng.normal(size=4)[row % 4]
    columns = {"y": rng.normal(truth, 0.4), "se": 0.4, "g": row % 4, "h": list("pqrst") * 8, "t": row // 4}
    return pl.DataFrame(columns | {"x": row / 10, "z": row % 2 / 10, "id": [f"a{i}" for i in row]})


def read(table, **options):
    """What the method is given."""
    estimates = sw.shrink(Y, table, method="naive", **options)._estimates
    return estimates.rows, estimates.settings.structure


def named(labels):
    return labels.names[labels.codes].tolist()


def test_factors_may_be_names_arrays_or_tables(table):
    g, h = table["g"].to_numpy(), table["h"].to_list()
    for factors in (["g", "h"], {"a": g, "b": h}, [g, h], table["g", "h"], np.column_stack([g, h])):
        first, second = read(table, factors=factors)[0].factors.labels
        assert (named(first), named(second)) == (g.astype(str).tolist(), h)
    for factor in ("h", h, np.array(h), table["h"]):
        assert list(map(named, read(table, factors=factor)[0].factors.labels)) == [h]


def test_no_factors_are_no_structure(table):
    assert read(table, factors=[])[1] is None


@pytest.mark.parametrize(
    "times",
    [
        [date(1970, 1, 2), date(1970, 2, 1), None],
        [datetime(1970, 1, 2), datetime(1970, 2, 1), None],
        ["1970-01-02", "1970-02-01", None],
        np.array(["1970-01-02", "1970-02-01", "NaT"], "M8[D]"),
    ],
)
def test_dates_are_days(times):
    rows, structure = read({"y": [1, 2, 3], "se": [1, 1, 1]}, over=times)
    np.testing.assert_array_equal(rows.time, [1, 31, np.nan])
    assert structure.dates


def test_places_may_be_names_arrays_or_tables(table):
    points = table["x", "z"].to_numpy()
    for near in (["x", "z"], points, list(points.T), points.tolist(), table["x", "z"].to_pandas()):
        np.testing.assert_array_equal(read(table, near=near)[0].place, points)


def test_distances_on_the_earth_are_in_km_across_the_date_line():
    places = {"y": [1, 2, 3], "se": [1, 1, 1], "lat": [0, 0, None], "lon": [179.5, -179.5, 3]}
    place = read(places, near=sw.LatLon("lat", "lon"))[0].place
    assert np.linalg.norm(place[0] - place[1]) == pytest.approx(111.2, abs=0.1)
    assert np.isnan(place[2]).all()


def test_neighbours_are_the_same_in_every_form(table):
    first, second = map(list, zip(*CHAIN, strict=True))
    matrix = sparse.eye_array(40, k=1) + sparse.eye_array(40)
    forms = [
        sw.Neighbours("id", CHAIN + [pair[::-1] for pair in CHAIN]),
        sw.Neighbours("id", {"a": first, "b": second}),
        sw.Neighbours("id", pd.DataFrame(CHAIN)),
        sw.Neighbours("id", pl.LazyFrame({"a": second, "b": first})),
        sw.Neighbours("id", np.array(CHAIN)),
        sw.Neighbours("id", matrix.tocsr()),
        sw.Neighbours("id", matrix.toarray()),
        sw.Neighbours("id", matrix.tocsr()[::-1, ::-1], order=table["id"][::-1]),
    ]
    for near in forms:
        assert list(zip(*read(table, near=near)[1].neighbours, strict=True)) == sorted(
            map(tuple, map(sorted, CHAIN))
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"near": "x"}, "two different columns"),
        ({"near": ["x", "z", "t"]}, "two different columns"),
        ({"near": ["x", "id"]}, 'column "id", row 1: "a0" is not a number'),
        ({"near": sw.LatLon(np.full(40, 120), "x")}, "lat, row 1: 120 is not a latitude"),
        ({"near": sw.Neighbours("id")}, "needs pairs"),
        ({"near": sw.Neighbours("id", [(1, 2)])}, 'such as "1", is in the table'),
        ({"near": sw.Neighbours("id", [("a1", "a2", 1)])}, "exactly two columns"),
        ({"near": sw.Neighbours("id", sparse.eye_array(7))}, r"shape \(7, 7\), for 40 areas"),
        ({"near": sw.Neighbours(np.arange(40)[::-1], sparse.eye_array(40))}, "may follow either"),
        ({"over": "h"}, 'column "h", row 1: "p" is not a time'),
        ({"over": 5}, "a time for each row"),
        ({"factors": ["g", "idd"]}, 'unknown column "idd"; did you mean "id"'),
        ({"factors": ["g"], "method": "ure"}, 'method "ure"'),
        ({"sizes": "t"}, '"fixed" or "adaptive"'),
        ({"skip": "h"}, "unknown reason to skip"),
    ],
)
def test_bad_structure_is_named(table, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.shrink(Y, table, **options)


@pytest.mark.parametrize("option", ["factors", "near", "covariates", "categories", "by"])
def test_a_list_of_columns_named_by_numbers_is_refused(table, option):
    frame = table.to_pandas().rename(columns={"g": 2019, "t": 2020})
    with pytest.raises(sw.InputError, match="in quotes"):
        sw.shrink(Y, frame, **{option: [2019, 2020]})


STRUCTURES = {
    "factors": {"factors": ["g", "h"]},
    "time": {"within": "g", "over": "t"},
    "plane": {"near": ["x", "z"]},
    "earth": {"near": sw.LatLon("x", "z")},
    "areas": {"near": sw.Neighbours("id", CHAIN)},
}


@pytest.mark.parametrize("options", STRUCTURES.values(), ids=STRUCTURES)
def test_a_saved_model_reads_its_structure_again(table, options, tmp_path):
    fit = sw.shrink(Y, table, **options)
    fit.model.save(tmp_path / "model.json")
    again = sw.load(tmp_path / "model.json").transform(None, table.lazy()).collect()
    np.testing.assert_allclose(again["shrunk"], fit.estimate, atol=1e-9)


def test_renamed_factors_are_matched_by_position(table):
    fit = sw.shrink(Y, table, factors=["g", "h"])
    renamed = table.rename({"g": "a", "h": "b"})
    np.testing.assert_allclose(fit.model.apply(None, renamed, factors=["a", "b"]).estimate, fit.estimate)
    with pytest.raises(sw.InputError, match="factors: the model has 2, but these rows have 3"):
        fit.model.apply(None, renamed, factors=["a", "b", "t"])


def test_new_rows_must_have_times_and_places_of_the_same_kind(table):
    with pytest.raises(sw.InputError, match="over holds dates, but the times of the fit are numbers"):
        sw.fit_model(Y, table, over="t").apply(None, table.with_columns(t=date(2020, 1, 1)))
    with pytest.raises(sw.InputError, match=r"near=sw\.LatLon"):
        sw.fit_model(Y, table, near=sw.LatLon("x", "z")).apply(None, table, near=["x", "z"])
    with pytest.raises(sw.InputError, match="near as an array"):
        sw.fit_model(Y, table, near=table["x", "z"].to_numpy()).apply(None, table)


def test_a_row_with_nothing_observed_is_the_forecast_that_predict_gives(table):
    future = pl.DataFrame({"g": [0, 1, 2, 3], "t": 10})
    fit = sw.shrink(Y, pl.concat([table, future], how="diagonal_relaxed"), within="g", over="t")
    assert list(fit.status[-4:]) == ["predicted"] * 4
    np.testing.assert_allclose(fit.model.predict(future).estimate, fit.estimate[-4:])
    assert np.corrcoef(fit.estimate[-4:], table["y"][-4:])[0, 1] > 0.7


def test_skipped_rows_change_no_other(table):
    extra = pl.DataFrame({"y": [50.0, None], "se": 0.1, "why": ["total", "bound"]})
    fit = sw.shrink(Y, pl.concat([table, extra], how="diagonal"), skip="why")
    np.testing.assert_allclose(fit.estimate, [*sw.shrink(Y, table).estimate, 50, np.nan])
    assert list(fit.status[-2:]) == ["total", "bound"]


@pytest.mark.parametrize("pieces", [1, 2, 8])
def test_a_unit_that_straddles_the_date_line_is_placed_on_it(pieces):
    lon = [179.0, 357.0, 200.0, 10.0, -178.0, 1.0, 210.0, np.nan]
    rows = pl.DataFrame({"y": np.arange(8.0), "site": list("abcd") * 2, "lat": 5.0, "lon": lon})
    data = rows if pieces == 1 else sw.Batches(lambda: rows.iter_slices(8 // pieces))
    result = sw.shrink(sw.Grouped("y", unit="site"), data, near=sw.LatLon("lat", "lon"))
    assert list(result.to_frame()["lon"]) == [-179.5, -1, 205, 10]


def test_a_raw_longitude_out_of_range_is_refused_though_its_mean_is_not():
    rows = {"y": np.arange(6.0), "site": list("abc") * 2, "lat": [5] * 6, "lon": [1, 2, 3, 400, 5, 6]}
    with pytest.raises(sw.InputError, match="400 is not a longitude"):
        sw.shrink(sw.Grouped("y", unit="site"), rows, near=sw.LatLon("lat", "lon"))
