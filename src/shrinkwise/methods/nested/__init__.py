"""Methods for units nested in groups."""
