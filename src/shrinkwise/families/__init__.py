"""The distributions that observations can have. A family knows no method."""

from shrinkwise.families.base import Family
from shrinkwise.families.binomial import BinomialFamily
from shrinkwise.families.gamma import GammaFamily
from shrinkwise.families.negative_binomial import NegativeBinomialFamily
from shrinkwise.families.normal import LocationScaleFamily, NormalFamily
from shrinkwise.families.poisson import PoissonFamily
from shrinkwise.families.quadratic import QuadraticFamily
from shrinkwise.families.scaled import ScaledFamily

__all__ = [
    "BinomialFamily",
    "Family",
    "GammaFamily",
    "LocationScaleFamily",
    "NegativeBinomialFamily",
    "NormalFamily",
    "PoissonFamily",
    "QuadraticFamily",
    "ScaledFamily",
]
