"""The same jobs in other tools. Each takes a table and returns the work to time; None if not installed."""

import os
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.inputs import design
from benchmarks.speed.timing import Reported, process

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


def formula(table):
    y, a = table["y"], table["se"] ** 2
    return lambda: y - a / (a + 1.3) * (y - 0.2)


def _regressors(table):
    columns = [np.ones(len(table["y"]))]
    if "x0" in table:
        columns.append(design(table))
    if "kind" in table:
        columns.append(table["kind"][:, None] == np.unique(table["kind"])[1:])
    return np.column_stack(columns)


def _pymare_fit(method, y, a, X):
    from pymare.estimators import DerSimonianLaird, VarianceBasedLikelihoodEstimator

    estimator = DerSimonianLaird() if method == "DL" else VarianceBasedLikelihoodEstimator(method)
    fitted = estimator.fit(y=y[:, None], v=a[:, None], X=X).params_
    return y - a / (a + fitted["tau2"].item()) * (y - X @ fitted["fe_params"].ravel())


def pymare(method):
    def prepare(table):
        seen = ~np.isnan(table["y"])
        y, a, X = table["y"][seen], table["se"][seen] ** 2, _regressors(table)[seen]
        return lambda: _pymare_fit(method, y, a, X)

    return prepare


def pymare_by_group(table):
    groups = [
        (part["y"].to_numpy(), part["se"].to_numpy() ** 2) for part in pl.DataFrame(table).partition_by("g")
    ]
    return lambda: [_pymare_fit("REML", y, a, np.ones((len(y), 1))) for y, a in groups]


def pymare_process(source, output):
    """What a PyMARE user's script does in place of `shrinkwise shrink --method reml`."""
    script = """
import sys, numpy as np, polars as pl
from pymare.estimators import VarianceBasedLikelihoodEstimator
table = pl.read_csv(sys.argv[1])
y, a = table["y"].to_numpy(), table["se"].to_numpy() ** 2
fit = VarianceBasedLikelihoodEstimator("REML").fit(y=y[:, None], v=a[:, None], X=np.ones((len(y), 1))).params_
b = a / (a + fit["tau2"].item())
mean, se = y - b * (y - fit["fe_params"].item()), np.sqrt((1 - b) * a)
table = table.with_columns(shrunk=mean, shrunk_se=se, lower=mean - 1.96 * se, upper=mean + 1.96 * se, b=b)
table.write_csv(sys.argv[2])
"""
    return lambda: process(sys.executable, "-c", script, source, output, capped=True)


def lstsq(table):
    X = _regressors(table)
    return lambda: np.linalg.lstsq(X, table["y"])


def statsmodels_wls(table):
    from statsmodels.api import WLS

    X = _regressors(table)
    return lambda: WLS(table["y"], X, 1 / table["se"] ** 2).fit().fittedvalues


def statsmodels_gamma_poisson(table):
    from statsmodels.api import NegativeBinomial

    X = _regressors(table)
    return lambda: NegativeBinomial(table["k"], X, exposure=table["n"]).fit(disp=0)


def target_encoder(table):
    from sklearn.preprocessing import TargetEncoder

    return lambda: TargetEncoder(target_type="continuous").fit_transform(table["g"][:, None], table["y"])


def _in_r(library, call):
    def prepare(table):
        def work():
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "table.csv")
                pl.DataFrame(table).with_row_index("id").write_csv(path)
                script = f"""suppressMessages(library({library})); d <- read.csv(commandArgs(TRUE))
                    cat(system.time({{{call}}})[["elapsed"]])"""
                return Reported(float(process(RSCRIPT, "-e", script, path, capped=True).split()[-1]))

        return work if _has_library(library) else None

    return prepare


@cache
def _has_library(name):
    return bool(RSCRIPT) and process(RSCRIPT, "-e", f'cat(system.file(package = "{name}"))') != ""


ashr = _in_r("ashr", 'ash(d$y, d$se, mode = "estimate", mixcompdist = "normal")')
ashr_npmle = _in_r(
    "ashr",
    "e <- seq(min(d$y), max(d$y), length.out = 61); g <- unimix(rep(1/60, 60), e[-61], e[-1]); "
    'ash(d$y, d$se, g = g, prior = "uniform")',
)
glmer = _in_r("lme4", "fitted(glmer(cbind(k, n - k) ~ (1 | id), d, binomial))")
glmer_nested = _in_r("lme4", "fitted(glmer(cbind(k, n - k) ~ (1 | g) + (1 | id), d, binomial))")
lmer = _in_r("lme4", "ranef(lmer(y ~ (1 | g), d), condVar = FALSE)")
