"""Draw the user's own text as it is: a dollar sign is no formula, and any script finds a font that has it."""

from collections.abc import Sequence
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.font_manager import FontProperties

from shrinkwise.core.arrays import Codes
from shrinkwise.present.subject import Subject

NAME_WIDTH = 28


def lettered(texts: Sequence[str], substitutes: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """The texts, and the properties to draw them with. One that no font can draw gets its substitute."""
    families = list(rcParams["font.family"])
    missing = set("".join(texts))
    for family in families:
        missing -= _drawn_by(font_manager.findfont(FontProperties(family=[family])), missing)
    for font in sorted(
        font_manager.fontManager.ttflist, key=lambda each: ("Sans" not in each.name, each.name)
    ):
        # The font of last resort has only a placeholder for each character.
        plain = font.style == "normal" and font.weight in (400, "normal") and "Last Resort" not in font.name
        if missing and plain and (drawn := _drawn_by(font.fname, missing)):
            families.append(font.name)
            missing -= drawn
    chosen = [
        text if missing.isdisjoint(text) else other for text, other in zip(texts, substitutes, strict=True)
    ]
    return chosen, {"parse_math": False, "usetex": False, "fontfamily": families}


def _drawn_by(path: str, characters: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):
        # matplotlib's list of fonts outlives the fonts themselves.
        return set()
    return {each for each in characters if font.get_char_index(ord(each))}


def row_names(subject: Subject, at: Codes) -> tuple[list[str], dict[str, Any]]:
    return lettered(subject.names(at, NAME_WIDTH), subject.row_names(at))
