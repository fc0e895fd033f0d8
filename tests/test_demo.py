import re

import shrinkwise as sw


def test_the_table_has_both_seasons_and_no_gaps():
    players = sw.demo.players()
    assert players.null_count().sum_horizontal().item() == 0
    assert players.filter(player="Mookie Betts").row(0)[1:] == ("BOS", "AL", "outfielder", 180, 520, 176, 597)
    assert (players["hits"] <= players["at_bats"]).all()


def test_the_demo_reports_the_gain_that_the_hold_out_shows():
    fit = sw.shrink(sw.Binomial("hits", "at_bats"), sw.demo.players(), covariates=["position"])
    table = fit.to_frame().filter(sw.demo.players()["next_at_bats"] > 10)
    later = table["next_hits"] / table["next_at_bats"]
    gain = (
        1 - ((table["shrunk"] - later) ** 2).sum() / ((table["hits"] / table["at_bats"] - later) ** 2).sum()
    )
    assert gain > 0.3
    assert re.search(r"(\d+%) less squared error", sw.demo.run())[1] == f"{gain:.0%}"
