"""Models on disk: versioned JSON, with a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from shrinkwise import limits
from shrinkwise.atomic import replacing
from shrinkwise.core.storage import decode, encode
from shrinkwise.errors import InputError
from shrinkwise.models.table import TableModel
from shrinkwise.observations.layout import Layout

_FORMAT = "shrinkwise model"
_VERSION = 1


def write_model(path: str | os.PathLike[str], fitted: TableModel, layout: Layout) -> None:
    content = {"layout": encode(layout), "fitted": encode(fitted)}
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
            f"{path} has format version {saved['version']}, but this release reads only {_VERSION}; "
            "upgrade shrinkwise"
        )
    damaged = InputError(f"{path} is damaged, or was edited; fit and save the model again")
    content = {part: saved.get(part) for part in ("layout", "fitted")}
    try:
        if saved.get("version") != _VERSION or saved.get("sha256") != _checksum(content):
            raise damaged
        fitted, layout = decode(content["fitted"]), decode(content["layout"])
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise damaged from error
    if not isinstance(fitted, TableModel) or not isinstance(layout, Layout):
        raise damaged
    return fitted, layout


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
