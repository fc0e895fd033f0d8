"""Every method by name, with the targets and families that it makes sense for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from shrinkwise.errors import InputError, quoted, unknown
from shrinkwise.families import Family
from shrinkwise.methods.auto import auto, can_learn_shape, npmle
from shrinkwise.methods.linear import plans
from shrinkwise.methods.problem import Fit, Toward

_OWN: tuple[Toward, ...] = ("fitted", "given", "biased")
_ANY: tuple[Toward, ...] = ("fitted", "ols", "wls", "given", "biased")
_STEIN: tuple[Toward, ...] = (*_OWN, "wls")
_UNCLIPPED = partial(plans.fit_james_stein, ceiling=math.inf)
_constant_variance, _likelihood = attrgetter("has_constant_variance"), attrgetter("has_likelihood")
_TARGET_WORDS = {
    "fitted": 'toward="fitted"',
    "ols": 'toward="ols"',
    "wls": 'toward="wls"',
    "given": "toward a number or a column",
    "biased": "with combine",
}


@dataclass(frozen=True)
class Method:
    name: str
    fit: Fit
    targets: tuple[Toward, ...] = _OWN
    suits: Callable[[Family], bool] = lambda family: True
    stacks: bool = False
    """Whether its plan can fit a stack of small `by` groups at once."""

    def check(self, family: Family, toward: Toward) -> None:
        if not self.suits(family):
            others = quoted(each.name for each in usable_methods(family, toward))
            raise InputError(
                f'method "{self.name}" is not defined for {family.name} data; choose from {others}'
            )
        if toward not in self.targets:
            ways = ", or ".join(_TARGET_WORDS[each] for each in self.targets)
            raise InputError(f'method "{self.name}" can\'t be used {_TARGET_WORDS[toward]}; use it {ways}')


def _normal(family: Family) -> bool:
    return family.has_constant_variance and family.has_likelihood


METHODS = {
    method.name: method
    for method in (
        Method("auto", auto),
        Method("npmle", npmle, suits=can_learn_shape),
        Method("ure", plans.fit_ure, _ANY, stacks=True),
        Method("ure-monotone", plans.fit_ure_monotone, _ANY),
        Method("ml", plans.fit_ml, suits=_likelihood, stacks=True),
        Method("reml", plans.fit_reml, suits=_normal, stacks=True),
        Method("moments", plans.fit_moments, stacks=True),
        Method("dersimonian-laird", plans.fit_dersimonian_laird, suits=_constant_variance, stacks=True),
        Method("buhlmann-straub", plans.fit_dersimonian_laird, stacks=True),
        Method("james-stein", plans.fit_james_stein, _STEIN, _constant_variance, stacks=True),
        Method("james-stein-unclipped", _UNCLIPPED, _STEIN, _constant_variance, stacks=True),
        Method("minimax", plans.fit_minimax, ("given", "biased"), _constant_variance, stacks=True),
        Method("inverse-variance", plans.fit_inverse_variance, ("biased",), _constant_variance),
        Method("pooled", plans.fit_pooled, _ANY, stacks=True),
        Method("naive", plans.fit_naive, _ANY),
    )
}


def find_method(name: str) -> Method:
    if not isinstance(name, str) or name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]


def usable_methods(family: Family, toward: Toward) -> list[Method]:
    return [method for method in METHODS.values() if method.suits(family) and toward in method.targets]
