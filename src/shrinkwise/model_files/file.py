"""Read and write the file: JSON with a version and a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from shrinkwise import limits
from shrinkwise.atomic import replacing
from shrinkwise.errors import InputError
from shrinkwise.model_files.migration import from_version_1
from shrinkwise.model_files.schema import COLUMNS, MODEL
from shrinkwise.model_files.types import SchemaError
from shrinkwise.models.table import TableModel
from shrinkwise.observations.layout import Layout

_FORMAT = "shrinkwise model"
_VERSION = 2
_PARTS = {1: ("layout", "fitted"), 2: ("columns", "model")}


def write_model(path: str | os.PathLike[str], fitted: TableModel, layout: Layout) -> None:
    content = {"columns": COLUMNS.write(layout, "columns"), "model": MODEL.write(fitted, "model")}
    text = json.dumps({"format": _FORMAT, "version": _VERSION, "sha256": _checksum(content), **content})
    if len(text) > limits.MODEL_FILE_BYTES:
        raise InputError(f"this model is over the limit for a model file, {limits.MODEL_FILE_BYTES >> 20} MB")
    with replacing(Path(path)) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def read_model(path: str | os.PathLike[str]) -> tuple[TableModel, Layout]:
    saved = _read_json(Path(path))
    if not isinstance(saved, dict) or saved.get("format") != _FORMAT:
        raise InputError(f"{path} is not a shrinkwise model file")
    if isinstance(saved.get("version"), int) and saved["version"] > _VERSION:
        raise InputError(
            f"{path} has format version {saved['version']}, but this release reads only up to {_VERSION}; "
            "upgrade shrinkwise"
        )
    try:
        content = _content(saved)
        return MODEL.read(content["model"], "model"), COLUMNS.read(content["columns"], "columns")
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = error if isinstance(error, SchemaError) else "it is not laid out as its version says"
        raise InputError(
            f"{path} is damaged, or was edited: {cause}. Fit and save the model again"
        ) from error


def _content(saved: dict[str, Any]) -> dict[str, Any]:
    """The parts of a file of any version, as the present version has them."""
    content = {part: saved.get(part) for part in _PARTS[saved["version"]]}
    if saved.get("sha256") != _checksum(content):
        raise SchemaError("its checksum is wrong")
    return from_version_1(saved["layout"], saved["fitted"]) if saved["version"] == 1 else content


def _read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > limits.MODEL_FILE_BYTES:
            raise InputError(
                f"{path} is larger than the limit for a model file, {limits.MODEL_FILE_BYTES >> 20} MB"
            )
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"can't read the model {path}: {error.strerror}") from error
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not a shrinkwise model file: it is not valid JSON"
        ) from error


def _checksum(content: dict[str, Any]) -> str:
    """Of the values, not the bytes, so that a file survives being reformatted."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
