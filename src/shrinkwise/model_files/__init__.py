"""Models on disk. `schema` is the file format, and `migration` brings older files up to it."""

from shrinkwise.model_files.file import read_model, write_model

__all__ = ["read_model", "write_model"]
