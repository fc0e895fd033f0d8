"""Risk by Monte Carlo: on built-in problems, on a function of yours, or on your own table."""
