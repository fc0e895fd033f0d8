"""Generated tables, as dicts of arrays."""

from functools import lru_cache

import numpy as np

SHAPES = ("few distinct se", "se over 12 orders", "sorted rows", "5% missing")


@lru_cache(maxsize=1)
def table(rows, shape="plain"):
    rng = np.random.default_rng(rows)
    se = np.sqrt(rng.uniform(0.1, 1, rows))
    if shape == "few distinct se":
        se = rng.choice([0.3, 0.5, 1.0], rows)
    elif shape == "se over 12 orders":
        se = 10 ** rng.uniform(-6, 6, rows)
    truth = rng.standard_t(5, rows)
    columns = {"y": rng.normal(truth, se), "se": se, "biased": rng.normal(truth + 0.5, 0.7)}
    if shape == "sorted rows":
        order = np.argsort(columns["y"])
        columns = {name: values[order] for name, values in columns.items()}
    elif shape == "5% missing":
        columns["y"][rng.random(rows) < 0.05] = np.nan
    n, rate = 1 + rng.geometric(0.01, rows), rng.beta(4, 16, rows)
    return columns | {"n": n, "k": rng.binomial(n, rate), "amount": rng.gamma(2 * n, rate / (2 * n))}


def with_covariates(rows, count):
    rng = np.random.default_rng(count)
    x = rng.normal(size=(rows, count))
    columns = table(rows)
    return (
        columns | {"y": columns["y"] + x @ rng.normal(size=count)} | {f"x{j}": x[:, j] for j in range(count)}
    )


def with_groups(rows, groups):
    rng = np.random.default_rng(groups)
    group, columns = rng.integers(0, groups, rows), table(rows)
    effect = rng.normal(size=groups)[group]
    successes = rng.binomial(columns["n"], 1 / (1 + np.exp(1.5 - 0.5 * effect - rng.normal(0, 0.3, rows))))
    return columns | {"g": group, "y": columns["y"] + effect, "k": successes}


def experiments(rows):
    """Tests of four arms, of which the first is the control."""
    rng = np.random.default_rng(4)
    test, arm = np.divmod(np.arange(rows), 4)
    n, rate = rng.integers(200, 5000, rows), rng.beta(4, 36, rows)[test] * rng.lognormal(0, 0.05, rows)
    return table(rows) | {"g": test, "control": arm == 0, "n": n, "k": rng.binomial(n, rate)}


def design(columns):
    """The covariates as one 2-D array."""
    return np.column_stack([values for name, values in columns.items() if name.startswith("x")])
