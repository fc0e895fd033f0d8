"""Fit the Gaussian terms of the prior."""

from shrinkwise.methods.structure.methods import STRUCTURED, structured_form

__all__ = ["STRUCTURED", "structured_form"]
