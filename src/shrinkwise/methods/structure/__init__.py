"""Fit the Gaussian terms of the prior."""

from shrinkwise.methods.structure.fitting import STRUCTURED, fit_effects, structured_form

__all__ = ["STRUCTURED", "fit_effects", "structured_form"]
