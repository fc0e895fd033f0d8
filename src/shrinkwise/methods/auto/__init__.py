"""Methods that learn the shape of the prior: `auto`, the default, and `npmle`. See docs/auto.md."""

from shrinkwise.methods.auto.methods import auto, npmle

__all__ = ["auto", "npmle"]
