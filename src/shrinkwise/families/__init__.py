"""The distributions that observations can have. A family knows no method."""

from shrinkwise.families.base import Family
from shrinkwise.families.conjugate import BinomialFamily, GammaFamily, NegativeBinomialFamily, PoissonFamily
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
