from shrinkwise.methods.linear.plans import fit_moments as moments  # noqa: F401
