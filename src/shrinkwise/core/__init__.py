"""What every layer shares: rows of observations, plans that scan them, design matrices and solvers."""
