from shrinkwise.methods.linear.plans import fit_james_stein as james_stein  # noqa: F401
