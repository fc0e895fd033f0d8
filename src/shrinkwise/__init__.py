"""Better numbers for a table of noisy estimates. Start with `shrink`."""

from shrinkwise import demo, theory
from shrinkwise.api.compare import compare
from shrinkwise.api.model import Model, load
from shrinkwise.api.oracle import oracle
from shrinkwise.api.regress import regress
from shrinkwise.api.result import Result
from shrinkwise.api.shrink import combine, fit_model, shrink
from shrinkwise.core.newton import ConvergenceWarning
from shrinkwise.errors import InputError
from shrinkwise.estimators.heterogeneity import Heterogeneity
from shrinkwise.observations.counts import Binomial, NegativeBinomial, Poisson
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.means import Gamma, LocationScale, Quadratic
from shrinkwise.observations.normal import Normal, Ratio
from shrinkwise.observations.places import LatLon, Neighbours
from shrinkwise.simulation.problems import Draw
from shrinkwise.simulation.simulate import simulate
from shrinkwise.tables.sources import Batches

__version__ = "0.2.0"

__all__ = [
    "Batches",
    "Binomial",
    "ConvergenceWarning",
    "Draw",
    "Gamma",
    "Grouped",
    "Heterogeneity",
    "InputError",
    "LatLon",
    "LocationScale",
    "Model",
    "NegativeBinomial",
    "Neighbours",
    "Normal",
    "Poisson",
    "Quadratic",
    "Ratio",
    "Result",
    "combine",
    "compare",
    "demo",
    "fit_model",
    "load",
    "oracle",
    "regress",
    "shrink",
    "simulate",
    "theory",
]
