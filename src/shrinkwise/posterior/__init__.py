"""What is believed about the true values: each row's distribution, and the errors that rows share."""

from shrinkwise.posterior.mixture import Posterior
from shrinkwise.posterior.shared import Loadings, RegressionError, Scaled, SharedError, Summed

__all__ = ["Loadings", "Posterior", "RegressionError", "Scaled", "SharedError", "Summed"]
