from shrinkwise.methods.linear.plans import fit_ure as ure  # noqa: F401
