from shrinkwise.noise.model import NoiseModel as VariancePrior  # noqa: F401
