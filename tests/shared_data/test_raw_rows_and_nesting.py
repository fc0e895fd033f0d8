import polars as pl
from numpy.testing import assert_allclose

import shrinkwise as sw


def test_hachemeister_premiums_are_the_published_ones(shared):
    quarters = pl.read_csv(shared / "data/hachemeister_quarters.csv")
    fit = sw.shrink(sw.Grouped("mean_claim", unit="id", weight="claims"), quarters, method="buhlmann-straub")
    found = fit.model.coefficients["intercept"], fit.model.spread, fit.model.within_variance
    assert list(map(round, found)) == [1684, 89_639, 139_120_026]
    assert_allclose(fit.estimate, [2055.2, 1523.7, 1793.4, 1443.0, 1603.3], atol=0.05)


def test_nesting_arms_in_their_tests_lowers_the_held_out_error(shared):
    arms = pl.read_csv(shared / "data/upworthy_arms.csv")
    fit = sw.shrink(sw.Binomial("successes", "trials"), arms, within=arms["id"].str.split("_").list.first())
    truth = arms["truth"].to_numpy()
    assert ((fit.estimate - truth) ** 2).sum() <= 0.83 * ((fit.raw - truth) ** 2).sum()
