import numpy as np
import polars as pl
import pytest

import shrinkwise as sw


@pytest.mark.parametrize("rule", ["significant", "top 100"])
def test_the_total_lift_of_the_winning_headlines_predicts_the_holdout(rule, shared):
    tests = pl.read_csv(shared / "data/upworthy_lifts.csv")
    winners = (
        tests["estimate"] > 1.96 * tests["se"]
        if rule == "significant"
        else tests["estimate"].rank(descending=True) <= 100
    )
    total, later = sw.shrink(sw.Normal("estimate", "se"), tests).total(winners), tests.filter(winners)
    se = np.hypot(total.se, np.linalg.norm(later["truth_se"]))
    assert abs(total.estimate - later["truth"].sum()) < 2.5 * se
    assert total.raw - later["truth"].sum() > 5 * np.linalg.norm(later["truth_se"])


def test_errors_that_are_proportional_to_claim_sizes_are_reported(shared):
    claims = pl.read_csv(shared / "data/auto_claim_severity.csv")
    assert "standard errors move with the estimates" in str(
        sw.shrink(sw.Normal("estimate", "se", n="n"), claims)
    )
