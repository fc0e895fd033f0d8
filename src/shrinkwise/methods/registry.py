"""Every method by name, with the targets and families that it makes sense for."""

from collections.abc import Callable
from dataclasses import dataclass

from shrinkwise.errors import InputError, quoted, unknown
from shrinkwise.families import Family
from shrinkwise.methods.auto import auto, can_learn_shape, npmle
from shrinkwise.methods.linear.credibility import buhlmann_straub
from shrinkwise.methods.linear.likelihood import ml, reml
from shrinkwise.methods.linear.moments import moments
from shrinkwise.methods.linear.monotone import ure_monotone
from shrinkwise.methods.linear.pooled import inverse_variance, naive, pooled
from shrinkwise.methods.linear.stein import james_stein, james_stein_unclipped, minimax
from shrinkwise.methods.linear.ure import ure
from shrinkwise.methods.problem import Fit, Toward

_OWN: tuple[Toward, ...] = ("fitted", "given", "biased")
_ANY: tuple[Toward, ...] = ("fitted", "ols", "wls", "given", "biased")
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

    def check(self, family: Family, toward: Toward) -> None:
        if not self.suits(family):
            others = quoted(each.name for each in usable_methods(family, toward))
            raise InputError(
                f'method "{self.name}" is not defined for {family.name} data; choose from {others}'
            )
        if toward not in self.targets:
            ways = ", or ".join(_TARGET_WORDS[each] for each in self.targets)
            raise InputError(f'method "{self.name}" can\'t be used {_TARGET_WORDS[toward]}; use it {ways}')


def _constant_variance(family: Family) -> bool:
    return family.has_constant_variance


def _likelihood(family: Family) -> bool:
    return family.has_likelihood


def _normal(family: Family) -> bool:
    return family.has_constant_variance and family.has_likelihood


METHODS = {
    method.name: method
    for method in (
        Method("auto", auto),
        Method("npmle", npmle, suits=can_learn_shape),
        Method("ure", ure, _ANY),
        Method("ure-monotone", ure_monotone, _ANY),
        Method("ml", ml, suits=_likelihood),
        Method("reml", reml, suits=_normal),
        Method("moments", moments),
        Method("buhlmann-straub", buhlmann_straub),
        Method("james-stein", james_stein, (*_OWN, "wls"), _constant_variance),
        Method("james-stein-unclipped", james_stein_unclipped, (*_OWN, "wls"), _constant_variance),
        Method("minimax", minimax, ("given", "biased"), _constant_variance),
        Method("inverse-variance", inverse_variance, ("biased",), _constant_variance),
        Method("pooled", pooled, _ANY),
        Method("naive", naive, _ANY),
    )
}


def find_method(name: str) -> Method:
    if not isinstance(name, str) or name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]


def usable_methods(family: Family, toward: Toward) -> list[Method]:
    return [method for method in METHODS.values() if method.suits(family) and toward in method.targets]
