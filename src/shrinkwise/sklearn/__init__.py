"""Shrinkage as a step of a scikit-learn pipeline."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError("the encoder needs scikit-learn: pip install 'shrinkwise[sklearn]'")

from shrinkwise.sklearn.encoder import ShrinkageEncoder

__all__ = ["ShrinkageEncoder"]
