"""What a model says about some rows: estimates, errors, and the decisions that rest on them."""
