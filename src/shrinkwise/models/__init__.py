"""Models: rules together with all that real rows need, such as groups, gaps and estimated variances."""
