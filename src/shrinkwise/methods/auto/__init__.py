"""Methods that learn the shape of the prior: `auto`, the default, and `npmle`. See docs/auto.md."""

from shrinkwise.methods.auto.candidates import can_learn_shape
from shrinkwise.methods.auto.methods import about, auto, npmle

__all__ = ["about", "auto", "can_learn_shape", "npmle"]
