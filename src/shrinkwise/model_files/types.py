"""The types that the schema is written in. Each checks a value of a file, and turns it into one in memory."""

import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

_REQUIRED: Any = object()
_NOT_FINITE = ("inf", "-inf", "nan")


class SchemaError(ValueError):
    """A value that is not of its type. `path` leads to it from the top of the file."""

    def __init__(self, problem: str, *path: str | int) -> None:
        super().__init__(f"{'.'.join(map(str, path))} {problem}".lstrip())
        self.problem, self.path = problem, path


@dataclass(frozen=True)
class Type:
    description: str
    matches: Callable[[Any], bool]
    """Whether a value in a file is of this type, going by its outside."""
    convert: Callable[[Any], Any] = lambda saved: saved
    attribute: str | None = None
    default: Any = _REQUIRED

    def read(self, saved: Any, key: str | int = "") -> Any:
        try:
            if self.matches(saved):
                return self.convert(saved)
        except SchemaError as error:
            raise SchemaError(error.problem, key, *error.path) from None
        except (ValueError, OverflowError) as error:
            raise SchemaError(f"is not valid: {error}", key) from error
        found = f'a "{_kind(saved)}"' if _kind(saved) else reprlib.repr(saved)
        raise SchemaError(
            "is missing" if saved is _REQUIRED else f"must be {self.description}, not {found}", key
        )

    def kept_as(self, attribute: str) -> "Type":
        """For a field whose attribute in memory has another name."""
        return replace(self, attribute=attribute)

    def or_else(self, default: Any) -> "Type":
        """For a field that a file may lack. `default` is written as it would be in the file."""
        return replace(self, default=default)


RECORDS: dict[type, tuple[str, dict[str, Type]]] = {}
"""The kind and the fields of each class that can be saved."""


def record(kind: str, cls: type, /, **fields: Type) -> Type:
    """An object with a "kind" and named fields, which is an instance of `cls` in memory."""

    def convert(saved: dict[str, Any]) -> Any:
        for name in sorted(saved.keys() - fields.keys() - {"kind"}):
            raise SchemaError("is not a field that this release knows; upgrade shrinkwise", name)
        return cls(
            **{t.attribute or key: t.read(saved.get(key, t.default), key) for key, t in fields.items()}
        )

    RECORDS[cls] = kind, fields
    return Type(f'a "{kind}"', lambda saved: _kind(saved) == kind, convert)


def either(*options: Type) -> Type:
    return Type(
        " or ".join(each.description for each in options),
        lambda saved: any(each.matches(saved) for each in options),
        lambda saved: next(each for each in options if each.matches(saved)).convert(saved),
    )


def optional(*options: Type) -> Type:
    """One of these, or null. A file may lack such a field."""
    return either(*options, Type("null", lambda saved: saved is None)).or_else(None)


def choice(*words: str) -> Type:
    return Type(" or ".join(f'"{word}"' for word in words), words.__contains__)


def list_of(item: Type, length: int | None = None) -> Type:
    return Type(
        f"a list of {length}" if length else "a list",
        lambda saved: isinstance(saved, list) and length in (None, len(saved)),
        lambda saved: tuple(item.read(each, place) for place, each in enumerate(saved)),
    )


def by_name(item: Type) -> Type:
    return Type(
        "an object",
        lambda saved: isinstance(saved, dict),
        lambda saved: {name: item.read(each, name) for name, each in saved.items()},
    )


def _vector(items: str, dtype: type, *others: type) -> Type:
    def matches(saved: Any) -> bool:
        return isinstance(saved, list) and set(map(type, saved)) <= {dtype, *others}

    return Type(f"a list of {items}", matches, partial(np.array, dtype=dtype))


def _kind(saved: Any) -> Any:
    return saved.get("kind") if isinstance(saved, dict) else None


TEXT = Type("text", lambda saved: type(saved) is str)
FLAG = Type("true or false", lambda saved: type(saved) is bool)
INTEGER = Type("a whole number", lambda saved: type(saved) is int)
NUMBER = Type(
    "a number",
    lambda saved: type(saved) in (int, float) or (_kind(saved) == "number" and saved["value"] in _NOT_FINITE),
    lambda saved: float(saved["value"] if isinstance(saved, dict) else saved),
)
NUMBERS, INTEGERS = _vector("numbers", float, int, str), _vector("whole numbers", int)
TEXTS, FLAGS = _vector("texts", str), _vector("true or false", bool)
MATRIX = Type(
    "a shape and its values",
    lambda saved: isinstance(saved, dict) and saved.keys() == {"shape", "values"},
    lambda saved: NUMBERS.read(saved["values"], "values").reshape(INTEGERS.read(saved["shape"], "shape")),
)


def as_saved(value: Any) -> Any:
    """A value in memory as plain JSON.

    JSON has no infinity, so an array holds it as "inf". A lone one is an object, as that could name a column.
    """
    if type(value) in RECORDS:
        kind, fields = RECORDS[type(value)]
        return {"kind": kind} | {
            key: as_saved(getattr(value, t.attribute or key)) for key, t in fields.items()
        }
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"kind": "number", "value": str(value)}
    if isinstance(value, tuple | list):
        return list(map(as_saved, value))
    if isinstance(value, dict):
        return {name: as_saved(each) for name, each in value.items()}
    if not isinstance(value, np.ndarray | np.generic):
        return value
    if not value.ndim:
        return as_saved(value.item())
    values = value.ravel().tolist()
    if value.dtype.kind == "f" and not math.isfinite(sum(values)):
        values = [each if math.isfinite(each) else str(each) for each in values]
    return values if value.ndim == 1 else {"shape": list(value.shape), "values": values}
