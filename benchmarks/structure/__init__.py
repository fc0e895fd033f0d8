"""Accuracy, coverage and speed of `factors`, `over`, `near` and curves."""
