import pytest

from scripts import baseball_table

# Each rule's score when it is computed exactly. A few differ from the talk's: see docs/talks.md.
NORMAL = {
    ("pooled", "ols"): [0.8527, 0.2420, 0.1270, 0.1146, 0.3776, 0.3326],
    ("pooled", "wls"): [1.0740, 0.2185, 0.1271, 0.0867, 0.4682, 0.2903],
    ("moments", "fitted"): [0.5847, 0.1941, 0.1285, 0.1168, 0.3566, 0.2562],
    ("ml", "fitted"): [0.8880, 0.2066, 0.1176, 0.0960, 0.3979, 0.2768],
    ("james-stein", "fitted"): [0.5350, 0.1836, 0.1652, 0.1421, 0.3482, 0.2617],
    ("ure", "ols"): [0.5056, 0.2025, 0.1277, 0.1261, 0.2780, 0.3002],
    ("ure", "wls"): [0.6293, 0.1875, 0.1275, 0.1123, 0.3852, 0.2677],
    ("ure", "fitted"): [0.4215, 0.2148, 0.1232, 0.1303, 0.2818, 0.3099],
    ("ure-monotone", "ols"): [0.4089, 0.1977, 0.0811, 0.0797, 0.2607, 0.3009],
    ("ure-monotone", "wls"): [0.4977, 0.1837, 0.0798, 0.0684, 0.3356, 0.2590],
    ("ure-monotone", "fitted"): [0.4186, 0.1995, 0.0766, 0.1140, 0.2783, 0.3129],
}
BINOMIAL = {
    ("ure", "ols"): [0.5152, 0.1081, 0.2783],
    ("ure", "fitted"): [0.4214, 0.1050, 0.2762],
    ("ure-monotone", "ols"): [0.4140, 0.0447, 0.2585],
    ("ure-monotone", "fitted"): [0.4222, 0.0405, 0.2718],
}


@pytest.mark.parametrize(
    ("scores", "exact"), [(baseball_table.normal_scores, NORMAL), (baseball_table.binomial_scores, BINOMIAL)]
)
def test_every_cell_is_that_of_the_exact_rule(shared, scores, exact):
    found = scores(shared / "data/baseball2005.csv")
    for rule, expected in exact.items():
        assert found[rule] == pytest.approx(expected, abs=0.0005), rule
