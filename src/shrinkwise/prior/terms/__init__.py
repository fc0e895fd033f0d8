"""Gaussian terms of the prior, through which rows borrow from their groups, times and places."""
