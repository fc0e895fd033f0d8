from shrinkwise.posterior import Posterior

__all__ = ["Posterior"]
