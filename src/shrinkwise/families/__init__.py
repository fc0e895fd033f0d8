"""The distributions that observations can have. A family knows no method."""

from shrinkwise.families.base import Family
from shrinkwise.families.counts import BinomialFamily, NegativeBinomialFamily, PoissonFamily
from shrinkwise.families.gamma import GammaFamily
from shrinkwise.families.normal import LocationScaleFamily, NormalFamily, QuadraticFamily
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
