"""Methods that learn the shape of the prior: `auto`, the default, and `npmle`. See docs/auto.md."""

from shrinkwise.methods.auto.candidates import can_learn_shape
from shrinkwise.methods.auto.methods import about, auto, npmle
from shrinkwise.methods.auto.specification import allow_for_ends

__all__ = ["about", "allow_for_ends", "auto", "can_learn_shape", "npmle"]
