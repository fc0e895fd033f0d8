"""Shrink a regression's coefficients toward a prior mean: Model II of Kou & Yang (2017)."""
