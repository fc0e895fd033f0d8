"""Mergeable summaries of rows, and the plans that gather them."""
