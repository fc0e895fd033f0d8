import numpy as np
import pytest

import shrinkwise as sw


def test_a_by_group_has_the_figures_of_its_own_usable_rows(rng):
    y, se, group = rng.normal(0, 2, 30), rng.uniform(0.5, 2, 30), np.arange(30) % 3
    y[1] = np.nan
    together = sw.shrink(sw.Normal(y, se), by=group, method="reml").heterogeneity(group=1, level=0.9)
    alone = sw.shrink(sw.Normal(y[4::3], se[4::3]), method="reml", level=0.9).heterogeneity()
    assert together.df == 8
    assert vars(together) == pytest.approx(vars(alone))


def test_a_given_target_takes_no_degree_of_freedom():
    found = sw.shrink(sw.Normal([1, 2, -2], se=[1, 2, 1]), toward=0, method="ure").heterogeneity()
    assert (found.q, found.df) == pytest.approx((6, 3))


def test_a_large_tables_interval_is_narrow_and_holds_the_truth(rng):
    se = rng.uniform(0.5, 2, 40_000)
    found = sw.shrink(sw.Normal(rng.normal(0, np.hypot(1, se)), se), method="ml").heterogeneity(level=0.999)
    assert 0.9 < found.lower < 1 < found.upper < 1.1


@pytest.mark.parametrize("observed", [sw.Binomial([1, 5, 2], 9), sw.Normal([1.0], se=1)])
def test_counts_and_single_rows_have_none(observed):
    with pytest.raises(sw.InputError):
        sw.shrink(observed, method="ure").heterogeneity()
