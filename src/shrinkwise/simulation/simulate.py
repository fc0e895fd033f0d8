"""Each method's mean squared error over many draws of a problem."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np

from shrinkwise.api.options import FITTED, Bounds, Sizes, Target, given_options
from shrinkwise.api.oracle import ORACLES, oracle_request
from shrinkwise.api.regress import PRIOR_OPTIONS, REGRESSIONS, named_request
from shrinkwise.core.arrays import Array
from shrinkwise.errors import InputError, unknown, whole_number
from shrinkwise.methods.registry import METHODS
from shrinkwise.observations.base import Observed, number
from shrinkwise.observations.places import Near
from shrinkwise.results.estimates import Estimates
from shrinkwise.simulation.own_table import like
from shrinkwise.simulation.problems import PROBLEMS, Draw
from shrinkwise.tables.columns import Column
from shrinkwise.tables.frames import as_frame, new_frame

_USUAL = ("auto", "moments", "ure", "ure-monotone", "oracle-ure", "oracle-ure-monotone")
_USUAL_FOR = {
    "combine": ("auto", "james-stein", "inverse-variance", "oracle-ure"),
    "regression": ("pooled", "regress", "regress-monotone", "oracle-regress", "oracle-regress-monotone"),
}
_OWN_OPTIONS = ("problem", "data", "methods", "p", "bias", "truth", "draws", "seed")
ProblemName: TypeAlias = Literal[
    "normal", "dependent", "groups", "covariates", "regression", "binomial", "poisson", "combine"
]


def simulate(
    problem: ProblemName | Callable[..., Draw] | Observed = "normal",
    data: Any = None,
    *,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    p: int | Iterable[int] | None = None,
    bias: float | Iterable[float] | None = None,
    truth: Column = None,
    draws: int = 200,
    seed: int = 0,
    toward: Target | Column = FITTED,
    biased: Column = None,
    biased_se: Column = None,
    error_covariance: Column = None,
    covariates: Any = None,
    categories: Sequence[str] | None = None,
    within: Column = None,
    factors: Any = None,
    over: Column = None,
    near: Near = None,
    by: Column = None,
    sizes: Sizes | None = None,
    loss_weights: Column = None,
    skip: Column = None,
    per: float | None = None,
    bounds: Bounds | None = None,
    max_move: float | None = None,
    prior_mean: Any = None,
    prior_covariance: Any = None,
    intercept: bool | None = None,
) -> Any:
    """Measure each method's risk by Monte Carlo. All methods see the same draws.

    Parameters
    ----------
    problem : str, function, or what was observed
        "normal", "dependent", "groups", "covariates", "regression", "binomial", "poisson" or "combine";
        a function of a NumPy generator and `p` that returns a `Draw`; or what was observed in a table of
        your own, which is then observed afresh in each draw.
    data : table, optional
        Your own table, as for `shrink`.
    methods : list of str or dict, optional
        Those of `shrink`; "regress" and "regress-monotone"; and "oracle-" before any class of `oracle`.
        Or a dict from labels to options, such as {"method": "ure", "toward": 0}, or to functions that turn
        a `Draw` into estimates.
    p, bias : number or list, optional
        The numbers of units to try (100 by default) and, if the problem has that argument, the biases.
    truth : column, optional
        For your own table, its true values. By default they are drawn from the posterior of "auto".
    draws, seed : int
        How many times to draw the data, and the seed of the draws.
    toward, covariates, categories, within, factors, over, near, by, sizes, loss_weights
        As for `shrink`. They go to every method, as do those below.
    skip, per, bounds, max_move
        As for `shrink`.
    biased, biased_se, error_covariance
        As for `combine`.
    prior_mean, prior_covariance, intercept
        As for `regress`.

    Returns
    -------
    table
        A row for each `p`, `bias` and `method`: its mean squared error, `risk`; that over the raw values',
        `relative_risk`; and their Monte Carlo standard errors, `risk_se` and `relative_risk_se`.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> risks = sw.simulate("normal", methods=["naive", "reml"], p=50, draws=20)
    >>> risks["relative_risk"].round(1).to_list()
    [1.0, 0.7]
    """
    options = {name: value for name, value in given_options(locals()).items() if name not in _OWN_OPTIONS}
    from tqdm import tqdm

    rules = _rules(_USUAL_FOR.get(str(problem), _USUAL) if methods is None else methods)
    generate, counts = _generator(problem, data, p, truth, options)
    if bias is not None and "bias" not in inspect.signature(generate).parameters:
        raise InputError('bias is for the problem "combine", or for a function that has that argument')
    biases = [{}] if bias is None else [{"bias": number(b, "bias", -np.inf)} for b in _listed(bias, "bias")]
    draws, seed = whole_number("draws", draws, 2), whole_number("seed", seed, 0)
    cases = list(product(counts, biases))

    records: list[dict[str, Any]] = []
    with tqdm(total=len(cases) * draws, desc="Simulating", unit=" draws", disable=None, leave=False) as bar:
        for size, varied in cases:
            # Every bias reuses the same noise, so that curves are smooth.
            rng, losses = np.random.default_rng([seed, size]), np.empty((draws, 1 + len(rules)))
            for row in losses:
                row[:] = _losses(generate(rng, size, **varied), data, options, rules.values())
                bar.update()
            for label, loss in zip(rules, losses.T[1:], strict=True):
                records.append({"p": size, **varied, "method": label, **_risk(loss, losses[:, 0])})
    columns = {name: [record[name] for record in records] for name in records[0]}
    return new_frame(columns, None if data is None else as_frame(data))


def _generator(
    problem: Any, data: Any, p: Any, truth: Column, options: Mapping[str, Any]
) -> tuple[Callable[..., Draw], list[int]]:
    if isinstance(problem, Observed):
        if p is not None:
            raise InputError("a table of your own sets the number of units, so p can't be given")
        fit = _fit(problem, data, truth, "auto" if truth is None else "naive", **options)
        return like(problem, fit), [len(fit)]
    if data is not None or truth is not None:
        raise InputError("data and truth go with a table of your own; say first what was observed in it")
    if not callable(problem) and str(problem) not in PROBLEMS:
        raise unknown("problem", problem, PROBLEMS)
    sizes = [whole_number("p", each, 1) for each in _listed(100 if p is None else p, "p")]
    return problem if callable(problem) else PROBLEMS[problem], sizes


def _rules(methods: Any) -> dict[str, Any]:
    names = _listed(methods, "methods")
    rules = dict(methods) if isinstance(methods, Mapping) else {name: {"method": name} for name in names}
    known = [*METHODS, *REGRESSIONS, *(f"oracle-{name}" for name in ORACLES)]
    for label, rule in rules.items():
        if not callable(rule) and not isinstance(rule, Mapping):
            raise InputError(f'method "{label}" must be a dict of options or a function, not {rule!r}')
        if not callable(rule) and rule.get("method", "auto") not in known:
            raise unknown("method", rule["method"], known)
    return rules


def _losses(draw: Draw, data: Any, options: Mapping[str, Any], rules: Iterable[Any]) -> list[float]:
    """The loss of the raw values, then of each rule. Ratios are scored on the log scale."""
    if not isinstance(draw, Draw):
        raise InputError(f"the problem must return sw.Draw(observed, truth), not a {type(draw).__name__}")
    fit = partial(_fit, draw.observed, data, draw.truth, **{**draw.options, **options})
    raw = fit(method="naive")
    truth, weight, scale = raw.rows.truth, raw.rows.loss_weight, raw.settings.scale
    assert truth is not None
    scored = np.isfinite(truth) & np.isfinite(raw.raw)

    def loss(rule: Any) -> float:
        estimate = np.asarray(rule(draw) if callable(rule) else fit(**rule).estimate)
        if estimate.shape != truth.shape:
            raise InputError(f"a method gave estimates of shape {estimate.shape} for {len(truth):,} units")
        errors = (scale.from_user(estimate) - truth)[scored] * scale.per
        return float(np.average(errors**2, weights=None if weight is None else weight[scored]))

    return [loss(lambda _: raw.raw), *map(loss, rules)]


def _fit(observed: Observed, data: Any, truth: Column, method: str = "auto", **options: Any) -> Estimates:
    """Only regressions get a prior's options, and only oracles and the raw values the truth."""
    name = method.removeprefix("oracle-")
    options = {key: each for key, each in options.items() if name in REGRESSIONS or key not in PRIOR_OPTIONS}
    options |= {"observed": observed, "truth": truth if name != method or name == "naive" else None}
    request = named_request if name == method else oracle_request
    return request(name, options).result(data)._estimates


@np.errstate(all="ignore")
def _risk(loss: Array, raw_loss: Array) -> dict[str, float]:
    """The ratio's standard error is the delta method's, which gains from the draws being shared."""
    unit = raw_loss.mean()
    ratio, root_draws = loss.mean() / unit, np.sqrt(len(loss))
    return {
        "risk": float(loss.mean()),
        "risk_se": float(unit * np.std(loss / unit, ddof=1) / root_draws),
        "relative_risk": float(ratio),
        "relative_risk_se": float(np.std((loss - ratio * raw_loss) / unit, ddof=1) / root_draws),
    }


def _listed(given: Any, name: str) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise InputError(f"{name} is empty; give at least one")
    return values
