"""Read and write the file: JSON with a version and a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from shrinkwise.atomic import replacing
from shrinkwise.errors import InputError
from shrinkwise.model_files.migration import from_version_1
from shrinkwise.model_files.schema import COLUMNS, MODEL
from shrinkwise.model_files.types import SchemaError, as_saved
from shrinkwise.models.table import TableModel
from shrinkwise.observations.layout import Layout

MOST_BYTES = 512 * 2**20
"""A larger file is far likelier to be a mistake than a model."""
_FORMAT = "shrinkwise model"
_VERSION = 2
_PARTS = {1: ("layout", "fitted"), 2: ("columns", "model")}


def write_model(path: str | os.PathLike[str], fitted: TableModel, layout: Layout) -> None:
    content = {"columns": as_saved(layout), "model": as_saved(fitted)}
    # Never write a file that would not open.
    _read(content)
    text = json.dumps({"format": _FORMAT, "version": _VERSION, "sha256": _checksum(content), **content})
    _require_within_limit("this model", len(text))
    with replacing(Path(path)) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def read_model(path: str | os.PathLike[str]) -> tuple[TableModel, Layout]:
    try:
        _require_within_limit(path, os.path.getsize(path))
        saved = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"can't read the model {path}: {error.strerror}") from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not a shrinkwise model file: it is not valid JSON"
        ) from error
    if not isinstance(saved, dict) or saved.get("format") != _FORMAT:
        raise InputError(f"{path} is not a shrinkwise model file")
    if isinstance(version := saved.get("version", 0), int) and version > _VERSION:
        raise InputError(
            f"{path} has format version {version}, but this release reads only up to {_VERSION}; "
            "upgrade shrinkwise"
        )
    try:
        content = {part: saved.get(part) for part in _PARTS[version]}
        if saved.get("sha256") != _checksum(content):
            raise SchemaError("its checksum is wrong")
        return _read(from_version_1(saved["layout"], saved["fitted"]) if version == 1 else content)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = error if isinstance(error, SchemaError) else "it is not laid out as its version says"
        raise InputError(
            f"{path} is damaged, or was edited: {cause}. Fit and save the model again"
        ) from error


def _read(content: dict[str, Any]) -> tuple[TableModel, Layout]:
    return MODEL.read(content["model"], "model"), COLUMNS.read(content["columns"], "columns")


def _require_within_limit(what: object, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{what} is over the limit for a model file, {MOST_BYTES >> 20} MB")


def _checksum(content: dict[str, Any]) -> str:
    """Of the values, not the bytes, so that a file survives being reformatted."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
