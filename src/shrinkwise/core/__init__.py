"""What every layer shares: rows of observations, plans that scan them, and the saved form of objects."""
