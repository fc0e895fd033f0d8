"""Questions about the true values, answered from the posterior: chances, ranks, totals, lifts and draws."""
