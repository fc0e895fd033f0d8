"""How `auto` finds out whether numeric covariates bend or interact, and fits that."""

from shrinkwise.methods.curves.fit import fit_curves

__all__ = ["fit_curves"]
