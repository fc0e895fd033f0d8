"""Every feature, written once for all three interfaces."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import shrinkwise as sw
from benchmarks.speed import inputs, peers


@dataclass(frozen=True)
class Feature:
    name: str
    call: Callable
    """Takes a function from a column's name to its argument, and the data frame or None."""
    command: str | None
    """The command line, without its file."""
    table: Callable = inputs.table
    peer: tuple[str, Callable] = ("formula", peers.formula)
    peer_up_to: int = 10**6
    """Beyond this many rows the peer takes minutes, and the formula stands in."""


NORMAL = "--estimate y --se se"
REML, ML = ("PyMARE", peers.pymare("REML")), ("PyMARE", peers.pymare("ML"))


def normal(c, data, **options):
    return sw.shrink(sw.Normal(c("y"), c("se")), data, **options)


def method(name, **more):
    options = {"method": name} | ({"toward": 0} if name == "minimax" else {})
    flags = " ".join(f"--{key} {value}" for key, value in options.items())
    return Feature(more.pop("name_as", name), partial(normal, **options), f"shrink {NORMAL} {flags}", **more)


def family(name, observe, flags, method, **more):
    def call(c, data):
        return sw.shrink(observe(c), data, method=method)

    return Feature(f"{name}, {method}", call, f"shrink {flags} --method {method}", **more)


def covariates(count, method, **more):
    names = [f"x{j}" for j in range(count)]

    def call(c, data):
        return normal(c, data, method=method, covariates=c("design") if data is None else names)

    flags = f"shrink {NORMAL} --method {method} " + " ".join(f"--covariate {name}" for name in names)
    return Feature(
        f"{count} covariates, {method}", call, flags, partial(inputs.with_covariates, count=count), **more
    )


def categories(method, **more):
    def table(rows):
        columns = inputs.with_groups(rows, 200)
        return columns | {"kind": columns["g"]}

    def call(c, data):
        return normal(c, data, method=method, covariates={"kind": c("kind")}, categories=["kind"])

    return Feature(
        f"200 categories, {method}", call, f"shrink {NORMAL} --method {method} --category kind", table, **more
    )


def groups_of(size):
    return lambda rows: inputs.with_groups(rows, rows // size)


def report(c, data):
    with tempfile.TemporaryDirectory() as folder:
        normal(c, data).report(Path(folder, "report.html"))


def regress(c, data):
    names = c("design") if data is None else [f"x{j}" for j in range(20)]
    return sw.regress(sw.Normal(c("y"), c("se")), data, covariates=names)


def encode(c, data):
    from shrinkwise.sklearn import ShrinkageEncoder

    if data is None:
        return ShrinkageEncoder().fit_transform(c("g")[:, None], c("y"))
    return ShrinkageEncoder().fit_transform(data.select("g"), np.asarray(data["y"]))


MODEL = sw.shrink(sw.Normal("y", "se"), inputs.table(1000)).model
OBSERVED = {
    "binomial": (lambda c: sw.Binomial(c("k"), c("n")), "--successes k --trials n"),
    "Poisson": (lambda c: sw.Poisson(c("k"), c("n")), "--count k --exposure n"),
    "negative binomial": (
        lambda c: sw.NegativeBinomial(c("k"), c("n"), dispersion=0.5),
        "--count k --exposure n --dispersion 0.5",
    ),
    "gamma": (lambda c: sw.Gamma(c("amount"), c("n"), shape=2), "--mean amount --n n --shape 2"),
    "location-scale": (
        lambda c: sw.LocationScale(c("amount"), c("n"), noise=2),
        "--mean amount --n n --noise laplace()",
    ),
    "quadratic": (
        lambda c: sw.Quadratic(c("amount"), c("n"), coefficients=(0, 0.1, 0.5)),
        "--mean amount --n n --coefficients 0,0.1,0.5",
    ),
}
GLMER = {"peer": ("lme4", peers.glmer), "peer_up_to": 10**4}

FEATURES = [
    method("auto", peer=("ashr", peers.ashr), peer_up_to=10**4),
    method("npmle", peer=("ashr", peers.ashr_npmle), peer_up_to=10**4),
    method("reml", peer=REML),
    method("ml", peer=ML),
    method("dersimonian-laird", peer=("PyMARE", peers.pymare("DL"))),
    *map(
        method,
        [
            "ure",
            "ure-monotone",
            "moments",
            "james-stein",
            "james-stein-unclipped",
            "minimax",
            "pooled",
            "naive",
        ],
    ),
    *(family(name, *OBSERVED[name], "ure") for name in OBSERVED),
    family("binomial", *OBSERVED["binomial"], "auto", **GLMER),
    *(family(name, *OBSERVED[name], "auto") for name in list(OBSERVED)[1:]),
    family("binomial", *OBSERVED["binomial"], "ml", **GLMER),
    family("Poisson", *OBSERVED["Poisson"], "ml", peer=("statsmodels", peers.statsmodels_gamma_poisson)),
    *(
        method(name, name_as=f"{shape}, {name}", table=partial(inputs.table, shape=shape), **more)
        for shape in inputs.SHAPES
        for name, more in (("reml", {"peer": REML}), ("auto", {}))
    ),
    covariates(5, "reml", peer=REML),
    covariates(5, "auto"),
    covariates(50, "reml", peer=REML, peer_up_to=10**4),
    covariates(50, "auto"),
    categories("reml", peer=REML, peer_up_to=10**4),
    categories("auto"),
    Feature(
        "by, 500 rows a group, reml",
        lambda c, data: normal(c, data, method="reml", by=c("g")),
        f"shrink {NORMAL} --method reml --by g",
        groups_of(500),
        ("PyMARE", peers.pymare_by_group),
    ),
    Feature(
        "within, binomial",
        lambda c, data: sw.shrink(sw.Binomial(c("k"), c("n")), data, within=c("g")),
        "shrink --successes k --trials n --within g",
        groups_of(5),
        ("lme4", peers.glmer_nested),
        10**4,
    ),
    Feature(
        "Grouped, 20 rows a unit, reml",
        lambda c, data: sw.shrink(sw.Grouped(c("y"), unit=c("g")), data, method="reml"),
        "shrink --value y --unit g --method reml",
        groups_of(20),
        ("lme4", peers.lmer),
    ),
    *(
        Feature(
            f"combine, {name}",
            lambda c, data, name=name: sw.combine(sw.Normal(c("y"), c("se")), c("biased"), data, method=name),
            f"combine {NORMAL} --biased biased --method {name}",
        )
        for name in ("james-stein", "auto")
    ),
    Feature(
        "regress, 20 covariates",
        regress,
        f"regress {NORMAL} " + " ".join(f"--covariate x{j}" for j in range(20)),
        partial(inputs.with_covariates, count=20),
        ("statsmodels", peers.statsmodels_wls),
    ),
    Feature("auto with intervals", lambda c, data: normal(c, data).lower, f"shrink {NORMAL}"),
    Feature("auto with ranks", lambda c, data: normal(c, data).ranks(), f"shrink {NORMAL} --ranks"),
    Feature("auto with 20 draws", lambda c, data: normal(c, data).draws(20), None),
    Feature(
        "relative lifts, 4 arms a test",
        lambda c, data: sw.shrink(sw.Binomial(c("k"), c("n")), data, within=c("g")).lift(
            c("control"), relative=True
        ),
        None,
        inputs.experiments,
    ),
    *(
        Feature(f"auto, sizes {sizes}", partial(normal, sizes=sizes), f"shrink {NORMAL} --sizes {sizes}")
        for sizes in ("fixed", "adaptive")
    ),
    Feature("auto with a report", report, f"shrink {NORMAL} --report FOLDER/report.html"),
    Feature("compare", lambda c, data: sw.compare(sw.Normal(c("y"), c("se")), data), f"compare {NORMAL}"),
    Feature(
        "apply", lambda c, data: MODEL.apply(sw.Normal(c("y"), c("se")), data), "apply FOLDER/model.json"
    ),
    Feature("encoder", encode, None, groups_of(100), ("scikit-learn", peers.target_encoder)),
]
