"""How `auto` finds out whether numeric covariates bend or interact, and fits that."""
