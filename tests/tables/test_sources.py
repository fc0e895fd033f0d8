import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import ThreadpoolController

import shrinkwise as sw
from shrinkwise.tables.sources import as_source

NORMAL = sw.Normal("y", "se")
TABLE = pl.DataFrame({"y": np.arange(60) % 7 * 10, "se": 5 + np.arange(60) % 4, "g": np.arange(60) % 3})
RESULT = sw.shrink(NORMAL, TABLE, method="ure")


def test_batches_may_be_arrow_record_batches():
    batches = sw.Batches(lambda: TABLE.to_arrow().to_batches(25))
    pieces = sw.fit_model(NORMAL, batches, method="ure").transform(NORMAL, batches).read()
    assert_allclose(np.concatenate([piece["shrunk"] for piece in pieces]), RESULT.estimate, rtol=1e-4)


def test_an_iterator_that_is_used_up_is_named_as_the_cause():
    pieces = TABLE.iter_slices(20)
    batches = sw.Batches(lambda: (piece for piece in pieces))
    with pytest.raises(sw.InputError, match="used up"):
        sw.fit_model(NORMAL, batches)
    with pytest.raises(sw.InputError, match="used up"):
        list(RESULT.model.transform(NORMAL, batches).read())
    with pytest.raises(sw.InputError, match="takes a function, not a generator"):
        sw.Batches(piece for piece in pieces)


def test_a_single_pass_over_an_iterator_loses_no_batch():
    pieces, grouped = TABLE.iter_slices(20), sw.Grouped("y", unit="se")
    found = sw.shrink(grouped, sw.Batches(lambda: pieces))
    assert_allclose(found.estimate, sw.shrink(grouped, TABLE).estimate)


def test_batches_may_change_between_calls_but_not_between_passes():
    pieces = [TABLE]
    batches = sw.Batches(lambda: pieces)
    sw.fit_model(NORMAL, batches, method="ure")
    pieces.append(TABLE)
    sw.fit_model(NORMAL, batches, method="ure")
    lengths = iter(range(60, 0, -1))
    with pytest.raises(sw.InputError, match="60 rows in one pass and 59 in the next"):
        sw.fit_model(NORMAL, sw.Batches(lambda: [TABLE.head(next(lengths))]), by="g")


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128])
def test_integers_of_128_bits_are_read(dtype):
    wide, expected = TABLE.cast(dtype), sw.shrink(NORMAL, TABLE, by="g").estimate
    assert_array_equal(sw.shrink(NORMAL, wide, by="g").estimate, expected)
    assert_array_equal(sw.shrink(sw.Normal(wide["y"], wide["se"]), by=wide["g"]).estimate, expected)
    grouped = sw.Grouped("y", unit="se")
    assert_array_equal(sw.shrink(grouped, wide).estimate, sw.shrink(grouped, TABLE).estimate)


BY_YEAR = pd.DataFrame({2019: TABLE["y"], "se": TABLE["se"], 1: TABLE["g"]})


@pytest.mark.parametrize(
    ("observed", "options"),
    [
        (sw.Normal(2019, "se"), {}),
        (sw.Normal(np.int64(2019), "se"), {}),
        (sw.Normal("2019", 1), {}),
        (sw.Normal("2019", "se"), {"toward": 1}),
        (sw.Normal("2019", "se"), {"by": 1}),
        (sw.Normal("2019", "se"), {"covariates": [1]}),
    ],
)
def test_a_number_that_also_names_a_column_is_refused(observed, options):
    with pytest.raises(sw.InputError, match=r'is (\d+), which is also the name of a column; give "\1"'):
        sw.shrink(observed, BY_YEAR, **options)


def test_text_names_a_numbered_column_and_a_float_is_a_constant():
    frame = sw.shrink(sw.Normal("2019", "se"), BY_YEAR, method="ure").to_frame()
    assert_array_equal(frame["shrunk"], RESULT.estimate)
    assert list(frame)[:3] == list(BY_YEAR)
    found = sw.shrink(sw.Normal("2019", 1.0), BY_YEAR, by="1")
    assert_array_equal(found.estimate, sw.shrink(sw.Normal("y", 1), TABLE, by="g").estimate)


@pytest.mark.parametrize("in_pieces", [pl.DataFrame.lazy, lambda table: sw.Batches(lambda: [table])])
def test_linear_algebra_has_one_thread_on_a_large_piece_and_gets_the_others_back(in_pieces):
    blas = ThreadpoolController().select(user_api="blas")
    if not blas.info():
        pytest.skip("this BLAS has no threads to limit")

    def threads(piece=None):
        return [min(each["num_threads"] for each in blas.info())]

    with blas.limit(limits=2):
        assert as_source(in_pieces(pl.DataFrame({"y": range(5000)}))).scan(threads) == [1]
        assert threads() == [2]


def test_a_subclass_of_batches_makes_its_own_passes():
    passes = []

    class Counted(sw.Batches):
        def scan(self, summarise):
            passes.append(summarise)
            return super().scan(summarise)

    sw.fit_model(NORMAL, Counted(lambda: [TABLE]), method="ure")
    assert passes
