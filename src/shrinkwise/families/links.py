"""Scales on which a family's mean can be linear in covariates without leaving its range."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Values


@dataclass(frozen=True)
class Link:
    name: str
    forward: Callable[[Values], Values]
    inverse: Callable[[Values], Values]
    slope: Callable[[Values], Values]
    """The derivative of the mean with respect to the linear predictor, as a function of the mean."""


IDENTITY = Link("identity", lambda mean: mean, lambda linear: linear, lambda mean: 1.0)
LOG = Link("log", np.log, lambda linear: np.exp(np.clip(linear, -340, 340)), lambda mean: mean)
LOGIT = Link(
    "logit",
    lambda mean: np.log(mean / (1 - mean)),
    lambda linear: 1 / (1 + np.exp(-np.clip(linear, -60, 30))),
    lambda mean: mean * (1 - mean),
)
