"""What a model says of each of some rows: an estimate, its error and its interval."""
