"""Fit the Gaussian terms of the prior."""
