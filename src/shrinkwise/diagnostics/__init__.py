"""Questions about the fit: what it gained, how much the rows differ, and whether its assumptions hold."""
