"""From the JSON of a version 1 file to that of version 2. Each model gives the estimates that it gave."""

import math
from typing import Any

import numpy as np

from shrinkwise.estimators.spread_posterior import WEIGHTS
from shrinkwise.model_files.schema import COMPONENT, FAMILY, PREDICTOR
from shrinkwise.model_files.types import as_saved
from shrinkwise.prior.shape import Location

Saved = dict[str, Any]

_KINDS = {
    "layout": "columns",
    "array-argument": "array",
    "table": "model",
    "variance-prior": "noise",
    "raw-rule": "raw",
}
# A prior that is a single point is given this variance, which can be divided by.
_POINT = 1e-200
# Intervals that spanned those of two rules were about as wide as their average with this times the variance.
_SPANNING = 1.5


def from_version_1(layout: Saved, fitted: Saved) -> Saved:
    columns, model = _converted(layout), _converted(fitted)
    if (within := columns["within"]) is not None:
        _add_structure(model, within, has_target=model["settings"]["toward"] in ("given", "biased"))
    return {"columns": columns, "model": model}


def _converted(saved: Any) -> Any:
    """Convert a record's fields, and then the record. One that is not named here keeps its form."""
    if isinstance(saved, list):
        return [_converted(each) for each in saved]
    if not isinstance(saved, dict):
        return saved
    if (kind := saved["kind"]) == "array":
        return _array(saved)
    if kind == "mapping":
        return {name: _converted(each) for name, each in saved["items"].items()}
    old = {name: _converted(each) for name, each in saved.items()}
    if kind in _CONVERSIONS:
        return _CONVERSIONS[kind](old)
    return old | {"kind": _KINDS.get(kind, kind.removesuffix("-observed").removesuffix("-shrinkage"))}


def _add_structure(model: Saved, within: Any, has_target: bool) -> None:
    """Tell the terms what version 1 kept only among the columns and the settings."""
    name = within if isinstance(within, str) else ", ".join(within) if isinstance(within, list) else "group"
    model["settings"]["structure"] = structure = {"kind": "structure", "within": name}
    for fit in (model["overall"], *model["groups"].values()):
        if terms := fit["rule"] and fit["rule"].get("terms"):
            terms["structure"], terms["terms"][0]["name"] = structure, name
            terms["predictor"]["offset"] = "target" if has_target else "none"


def _array(old: Saved) -> Any:
    """If any number in an array was not finite, all were written as text."""
    values = as_saved(np.array(old["values"], float)) if old["type"] == "float64" else old["values"]
    return values if len(old["shape"]) == 1 else {"shape": old["shape"], "values": values}


def _record(kind: str, old: Saved | None = None, copied: str = "", /, **fields: Any) -> Saved:
    """A record with the fields of `old` that are listed in `copied`, and these others."""
    return {"kind": kind} | {name: (old or {})[name] for name in copied.split()} | fields


def _fit(old: Saved) -> Saved:
    return _record("fit", old, "design rule", noise=old["variances"], rows=old["count"], gap_points=2)


def _location_scale(old: Saved) -> Saved:
    return _record("location-scale", old, "mean n", noise_variance=old["noise"])


def _target(old: Saved) -> Saved:
    has_target = old["given"] or not old["coefficients"]
    offset = "biased" if old["given"] and old["blended"] else "target" if has_target else "none"
    leading = [_record("blend", width=old["blended"])] if old["blended"] else []
    copied = "family margin design linked coefficients covariance"
    return _record("predictor", old, copied, offset=offset, leading=leading)


def _working_prior(old: Saved) -> Saved:
    """Its weights were always those of `WEIGHTS`."""
    return _record("working-prior", old, "spreads noises extra_spreads margin")


def _linear(old: Saved) -> Saved:
    prior, more = old["working"], {"spread_se": old.get("spread_se"), "notes": old.get("notes", [])}
    if estimated := old.get("estimated"):
        prior = estimated["prior"] | {"centre": estimated["target"]}
    return _record(
        "linear", old, "target shrinkage spread", prior=prior, optimism=old["fitting_bias"], **more
    )


def _regression(old: Saved) -> Saved:
    """Each row is shrunk all the way to the regression, and its prior is that of the misfit."""
    target = PREDICTOR.read(old["target"])
    misfit = max(old["misfit"], old["least_variance"])
    spread = float(target.family.spread_of(target.to_mean(target.coefficients[0]), misfit))
    prior = _record("working-prior", spreads=[spread] * 3, noises=[], extra_spreads=[], margin=target.margin)
    rule = {"shrinkage": _record("constant", value=1), "working": prior, "spread": old["misfit"]}
    return _linear(old | rule) | {"through_origin": not old["intercept"]}


def _component(centre: Saved, shape: Saved) -> Saved:
    terms, coefficients = centre["terms"], list(centre["coefficients"])
    leading = [terms["trend"]] if terms["trend"] else []
    if terms["biased_mean"]:
        leading.append(_record("biased-slopes", mean=terms["biased_mean"], sd=terms["biased_sd"]))
    offset = "target" if terms["follows_target"] else "none"
    predictor = _record(
        "predictor", terms, "family margin design", offset=offset, leading=leading, linked=True
    )
    predictor |= {"coefficients": coefficients, "covariance": centre["covariance"]}
    if offset == "none":
        coefficients[PREDICTOR.read(predictor).intercept] += terms["origin"]
    return _record("component", centre, "variance growth", predictor=predictor, shape=shape)


def _mixture(old: Saved) -> Saved:
    components = [_component(*each) for each in zip(old["centres"], old["shapes"], strict=True)]
    # The model's `spread` was that of the first component, at its intercept.
    first, centre = COMPONENT.read(components[0]), old["centres"][0]
    linear = centre["terms"]["origin"] + centre["coefficients"][first.predictor.intercept]
    means, spreads = first.shape.priors(first.predictor, Location(linear, first.variance))
    means, weights = np.broadcast_to(means, spreads.shape), first.shape.weights / first.shape.weights.sum()
    variance = weights @ (
        first.predictor.family.prior_variance(means, spreads) + (means - weights @ means) ** 2
    )
    rule = _bayes(_record("prior", components=components), variance[0], first.predictor.to_mean(linear))
    return rule | {"caution": old["caution"], "notes": old["notes"]}


def _lookup(old: Saved) -> Saved:
    def axis(ends: list[float], step: float) -> Saved:
        """The old nodes, and an outer one at each end."""
        size = len(np.arange(ends[0], ends[1] + 2 * step, step))
        return _record("axis", start=ends[0] - step, step=step, size=size + 2)

    axes = _record("table-axes", ratio=axis(old["ratios"], 0.15), residual=axis(old["residuals"], 0.015))
    # Its table was never checked, and its estimates must stay as they were.
    return _mixture(old) | {"table": axes | {"tolerance": as_saved(math.inf)}}


def _bayes(prior: Saved, spread: float, typical: float) -> Saved:
    numbers = {"spreads": [float(spread)], "typical_mean": float(typical)}
    return _record("bayes", priors=[prior], weights=[1], notes=[], **numbers)


def _centred(
    predictor: Saved, variance: float, weights: list[float], ratios: list[float], **more: Any
) -> Saved:
    """A prior whose parts are all centred on `predictor`, with these multiples of `variance`."""
    zeros, ones = [0] * len(weights), [1] * len(weights)
    shape = _record(
        "shape", weights=weights, means=zeros, variances=ratios, noise_means=zeros, noise_variances=ones
    )
    component = _record("component", predictor=predictor, variance=max(variance, _POINT), shape=shape, **more)
    return _record("prior", components=[component])


def _normal_prior(linear: Saved) -> Saved:
    """The working prior of a linear rule. One that stood beside a mixture was always for normal rows."""
    return _centred(linear["target"], 1, WEIGHTS.tolist(), linear["prior"]["spreads"])


def _guided(old: Saved) -> Saved:
    """Estimates came from one rule. Errors, and predictions for rows with no value, came from its guide."""
    rule, guide = old["rule"], old["guide"]
    if guide["kind"] == "linear":
        guide = {"priors": [_normal_prior(guide)]}
    errors = {name: guide[name] for name in ("priors", "weights", "caution", "predicting") if name in guide}
    return rule | errors | {"estimating": rule["priors"][0]}


def _hedged(old: Saved) -> Saved:
    """The same, but errors came from both."""
    rule, plain = old["rule"], _normal_prior(old["guide"])
    (own,), note = rule["priors"], "intervals allow for standard errors that follow their own estimates"
    both = {"priors": [own, plain], "weights": [0.5, 0.5], "notes": [*rule["notes"], note]}
    return rule | both | {"estimating": own, "predicting": plain}


def _steadied(old: Saved) -> Saved:
    """The mean of a conjugate rule and a mixture, both on partly pooled variances."""
    shaped, linear, steadying = old["shaped"], old["linear"], old["steadying"]
    noise = _record("noise", steadying, "variance", df=0, pooled_df=0)
    noise |= {"pooling": steadying["share"], "pooled": steadying["variance"], "wild": as_saved(math.inf)}
    conjugate = _centred(linear["target"] | {"linked": False}, linear["shrinkage"]["spread"], [1], [1])
    return shaped | {
        "priors": [prior | {"noise": noise} for prior in (conjugate, shaped["priors"][0])],
        "weights": [0.5, 0.5],
        "caution": _SPANNING * shaped["caution"],
        "spreads": [(shaped["spreads"][0] + linear["spread"]) / 2],
        "notes": [*shaped["notes"], "standard errors move with the estimates, so they were partly pooled"],
    }


def _nested(old: Saved) -> Saved:
    """A conjugate prior with a far tail, about group effects that every row of the fit had a say in."""
    nesting, fitted = old["nesting"], old["fitted"]
    believed, family, typical = old["plausible"] or fitted, FAMILY.read(nesting["family"]), old["typical"]
    empty = {"coefficients": [], "covariance": {"shape": [0, 0], "values": []}}
    nothing = _record("predictor", nesting, "family margin", offset="none", leading=[], linked=True, **empty)
    regression = nothing | {name: fitted[name] for name in empty} | {"design": nesting["design"]}

    # Arrays over groups ended with a new group.
    means, believed_means = (np.array(each["effects"][:-1]) for each in (fitted, believed))
    variances = believed["effect_variances"][:-1] + (believed_means - means) ** 2
    levels = [_record("levels", source=-1, names=nesting["groups"])]
    groups = _record("factor", variance=fitted["group_variance"], levels=levels, means=means.tolist())
    term = groups | {"variances": variances.tolist()}
    terms = _record("terms", predictor=regression, terms=[term], variance=fitted["unit_variance"])
    absorbed = np.reshape(believed["absorbed"]["values"], believed["absorbed"]["shape"]).sum(axis=1)
    if len(absorbed) and absorbed[0] > 0:
        terms["centre"] = (absorbed / absorbed[0]).tolist()

    share = nesting.get("outlying", 0)
    tail = _record("tail", weight=share, variance=as_saved(math.inf)) if share else None
    ratios = np.exp(np.sqrt(3 * old["variance_doubt"]) * np.array([-1, 0, 1])).tolist()
    prior = _centred(nothing, believed["unit_variance"], ((1 - share) * WEIGHTS).tolist(), ratios, tail=tail)
    estimating = _centred(nothing, fitted["unit_variance"], [1 - share], [1], tail=tail)
    slope = family.link.slope(typical)
    spread = family.prior_variance(
        typical, fitted["unit_variance"] * (slope / family.variance(typical) * slope)
    )
    return _bayes(prior, spread, typical) | {"estimating": estimating, "terms": terms, "plugged_in": True}


_CONVERSIONS = {
    "group": _fit,
    "location-scale-observed": _location_scale,
    "target": _target,
    "working-prior": _working_prior,
    **dict.fromkeys(["linear-rule", "reml-rule", "explained-linear", "oracle-rule"], _linear),
    "regression-rule": _regression,
    **dict.fromkeys(["mixture", "moments-mixture"], _mixture),
    "lookup": _lookup,
    "guided": _guided,
    "hedged": _hedged,
    "steadied": _steadied,
    "nested-rule": _nested,
}
