"""Fitted rules: each turns rows into estimates, and says how sure it is of them."""
