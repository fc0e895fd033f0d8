"""The types that the schema is written in. Each writes a value as plain JSON, and checks what it reads."""

import copy
import math
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

REQUIRED: Any = object()
_NOT_FINITE = ("inf", "-inf", "nan")


class SchemaError(ValueError):
    """A value that is not of its type. `path` leads to it from the top of the file."""

    def __init__(self, problem: str, path: tuple[str | int, ...] = ()) -> None:
        super().__init__(f"{'.'.join(map(str, path))} {problem}".lstrip())
        self.problem, self.path = problem, path


class Type(ABC):
    description: str
    attribute: str | None = None
    default: Any = REQUIRED

    @abstractmethod
    def holds(self, value: Any) -> bool:
        """Whether a value in memory is of this type, going by its outside."""

    @abstractmethod
    def matches(self, saved: Any) -> bool:
        """The same for a value in a file."""

    def _write(self, value: Any) -> Any:
        return value

    def _read(self, saved: Any) -> Any:
        return saved

    def write(self, value: Any, key: str | int | None = None) -> Any:
        with _under(key):
            return self._write(self._checked(value, self.holds(value)))

    def read(self, saved: Any, key: str | int | None = None) -> Any:
        with _under(key):
            return self._read(self._checked(saved, self.matches(saved)))

    def kept_as(self, attribute: str) -> Self:
        """For a field whose attribute in memory has another name."""
        other = copy.copy(self)
        other.attribute = attribute
        return other

    def or_else(self, default: Any) -> Self:
        """For a field that a file may lack. `default` is written as it would be in the file."""
        other = copy.copy(self)
        other.default = default
        return other

    def _checked(self, value: Any, is_right: bool) -> Any:
        if not is_right:
            found = f'a "{_kind(value)}"' if _kind(value) else reprlib.repr(value)
            raise SchemaError(f"must be {self.description}, not {found}")
        return value


class Plain(Type):
    """A value that JSON has as it is."""

    def __init__(self, description: str, saved: type, *others: type) -> None:
        self.description, self.saved, self.others = description, saved, others

    def holds(self, value: Any) -> bool:
        return isinstance(value, (self.saved, *self.others))

    def matches(self, saved: Any) -> bool:
        return type(saved) is self.saved

    def _write(self, value: Any) -> Any:
        return None if value is None else self.saved(value)


class Choice(Type):
    def __init__(self, *words: str) -> None:
        self.words, self.description = words, " or ".join(f'"{word}"' for word in words)

    def holds(self, value: Any) -> bool:
        return value in self.words

    def matches(self, saved: Any) -> bool:
        return saved in self.words


class Number(Type):
    """JSON has no infinity, and a bare "inf" could be the name of a column, so such a number is an object."""

    description = "a number"

    def holds(self, value: Any) -> bool:
        return isinstance(value, Real) or (isinstance(value, np.ndarray) and not value.ndim)

    def matches(self, saved: Any) -> bool:
        return type(saved) in (int, float) or (_kind(saved) == "number" and saved.get("value") in _NOT_FINITE)

    def _write(self, value: Any) -> Any:
        return float(value) if math.isfinite(value) else {"kind": "number", "value": str(float(value))}

    def _read(self, saved: Any) -> float:
        return float(saved["value"] if isinstance(saved, dict) else saved)


class Vector(Type):
    """An array, saved as a list. Among numbers, those that are not finite are "inf", "-inf" and "nan"."""

    def __init__(self, description: str, dtype: type) -> None:
        self.description, self.dtype = description, dtype

    def holds(self, value: Any) -> bool:
        return isinstance(value, np.ndarray) and value.ndim == 1

    def matches(self, saved: Any) -> bool:
        if not isinstance(saved, list):
            return False
        types = set(map(type, saved))
        if self.dtype is float and str in types:
            return all(type(each) in (int, float) or each in _NOT_FINITE for each in saved)
        return types <= ({int, float} if self.dtype is float else {self.dtype})

    def _write(self, value: Any) -> Any:
        saved = value.astype(self.dtype, casting="same_kind", copy=False).tolist()
        for i in np.flatnonzero(~np.isfinite(value)) if self.dtype is float else ():
            saved[i] = str(saved[i])
        return saved

    def _read(self, saved: Any) -> Any:
        return np.array(saved, self.dtype)


class Matrix(Type):
    """An array of numbers with any shape. Its values are saved row by row."""

    description = "a shape and its values"

    def holds(self, value: Any) -> bool:
        return isinstance(value, np.ndarray)

    def matches(self, saved: Any) -> bool:
        return isinstance(saved, dict) and saved.keys() == {"shape", "values"}

    def _write(self, value: Any) -> Any:
        return {"shape": list(value.shape), "values": NUMBERS.write(value.ravel())}

    def _read(self, saved: Any) -> Any:
        return NUMBERS.read(saved["values"], "values").reshape(INTEGERS.read(saved["shape"], "shape"))


class ListOf(Type):
    def __init__(self, item: Type, length: int | None = None) -> None:
        self.item, self.length, self.description = item, length, f"a list of {length}" if length else "a list"

    def holds(self, value: Any) -> bool:
        return isinstance(value, tuple | list) and self.length in (None, len(value))

    def matches(self, saved: Any) -> bool:
        return self.holds(saved)

    def _write(self, value: Any) -> Any:
        return [self.item.write(each, i) for i, each in enumerate(value)]

    def _read(self, saved: Any) -> Any:
        return tuple(self.item.read(each, i) for i, each in enumerate(saved))


class ByName(Type):
    description = "an object"

    def __init__(self, item: Type) -> None:
        self.item = item

    def holds(self, value: Any) -> bool:
        return isinstance(value, dict)

    def matches(self, saved: Any) -> bool:
        return self.holds(saved)

    def _write(self, value: Any) -> Any:
        return {name: self.item.write(each, name) for name, each in value.items()}

    def _read(self, saved: Any) -> Any:
        return {name: self.item.read(each, name) for name, each in saved.items()}


class Either(Type):
    def __init__(self, *options: Type) -> None:
        self.options, self.description = options, " or ".join(each.description for each in options)

    def holds(self, value: Any) -> bool:
        return any(each.holds(value) for each in self.options)

    def matches(self, saved: Any) -> bool:
        return any(each.matches(saved) for each in self.options)

    def _write(self, value: Any) -> Any:
        return next(each for each in self.options if each.holds(value))._write(value)

    def _read(self, saved: Any) -> Any:
        return next(each for each in self.options if each.matches(saved))._read(saved)


class Record(Type):
    """An object with a "kind" and named fields, which is an instance of `cls` in memory."""

    def __init__(self, kind: str, cls: type, /, **fields: Type) -> None:
        self.kind, self.cls, self.fields, self.description = kind, cls, fields, f'a "{kind}"'

    def holds(self, value: Any) -> bool:
        return type(value) is self.cls

    def matches(self, saved: Any) -> bool:
        return _kind(saved) == self.kind

    def _write(self, value: Any) -> Any:
        return {"kind": self.kind} | {
            name: field.write(getattr(value, field.attribute or name), name)
            for name, field in self.fields.items()
        }

    def _read(self, saved: Any) -> Any:
        for name in sorted(saved.keys() - {"kind", *self.fields}):
            raise SchemaError("is not a field that this release knows; upgrade shrinkwise", (name,))
        values = {}
        for name, field in self.fields.items():
            if (value := saved.get(name, field.default)) is REQUIRED:
                raise SchemaError("is missing", (name,))
            values[field.attribute or name] = field.read(value, name)
        return self.cls(**values)


def optional(*options: Type) -> Type:
    """One of these, or null. A file may lack such a field."""
    return Either(*options, Plain("null", type(None))).or_else(None)


def _kind(saved: Any) -> Any:
    return saved.get("kind") if isinstance(saved, dict) else None


@contextmanager
def _under(key: str | int | None) -> Iterator[None]:
    """Say where a value is, if its type or the class that is made from it refuses it."""
    step = () if key is None else (key,)
    try:
        yield
    except SchemaError as error:
        raise SchemaError(error.problem, step + error.path) from None
    except (ValueError, OverflowError) as error:
        raise SchemaError(f"is not valid: {error}", step) from error


TEXT, FLAG = Plain("text", str), Plain("true or false", bool, np.bool_)
NUMBER, INTEGER = Number(), Plain("a whole number", int, Integral)
NUMBERS, INTEGERS = Vector("a list of numbers", float), Vector("a list of whole numbers", int)
TEXTS, FLAGS = Vector("a list of texts", str), Vector("a list of true or false", bool)
MATRIX = Matrix()
