"""What is believed about the true values before they are seen: a predictor, and a shape about it."""
