"""The saved form of the frozen dataclasses that make up a model: plain JSON values, and no code.

A class's tag and field names are part of the file format. Changing either needs a new format version.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}
_DTYPES = {"f": "float64", "i": "int64", "u": "int64", "b": "bool", "U": "str"}


def stored(tag: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass of numbers, text, arrays, tuples, dicts and other stored classes be saved."""

    def register(cls: type[T]) -> type[T]:
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


def encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"kind": "number", "value": str(value)}
    if isinstance(value, np.ndarray):
        plain = value.dtype.kind != "f" or np.isfinite(value).all()
        values = (value if plain else value.astype(str)).ravel().tolist()
        return {
            "kind": "array",
            "type": _DTYPES[value.dtype.kind],
            "shape": list(value.shape),
            "values": values,
        }
    if isinstance(value, tuple):
        return [encode(each) for each in value]
    if isinstance(value, dict):
        return {"kind": "mapping", "items": {key: encode(each) for key, each in value.items()}}
    if dataclasses.is_dataclass(value):
        fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"kind": _TAGS[type(value)], **fields}
    return value


def decode(saved: Any) -> Any:
    match saved:
        case list():
            return tuple(map(decode, saved))
        case {"kind": "number", "value": text}:
            return float(text)
        case {"kind": "array", "type": dtype, "shape": shape, "values": values} if dtype in _DTYPES.values():
            return np.array(values, dtype).reshape(shape)
        case {"kind": "mapping", "items": items}:
            return {key: decode(each) for key, each in items.items()}
        case dict():
            return _CLASSES[saved["kind"]](
                **{key: decode(each) for key, each in saved.items() if key != "kind"}
            )
    return saved
