"""How `auto` finds out whether numeric covariates bend or interact, and fits that."""

from shrinkwise.methods.curves.fit import fit_curves
from shrinkwise.methods.curves.term import curve_terms

__all__ = ["curve_terms", "fit_curves"]
