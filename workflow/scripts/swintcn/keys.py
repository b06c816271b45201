"""Digests: of values, of files, and of records that name files."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from swintcn.atomic import PathLike

SHORT = 20


def digest(*parts: Any) -> str:
    """A short key that changes whenever any JSON-like part does."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:SHORT]


def seed_from(*parts: Any) -> int:
    """A random seed that depends on these parts alone, never on the order in which jobs run."""
    return int(digest(*parts)[:8], 16)


def sha256(path: PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_digest(path: PathLike) -> str:
    return sha256(path)[:SHORT]


def content_key(value: Any, of_file: Callable[[Path], str] = sha256) -> str:
    """A key of typed records in which a `Path` counts by its content, wherever it lies."""

    def plain(part: Any) -> Any:
        if isinstance(part, Path):
            return of_file(part)
        return {field.name: getattr(part, field.name) for field in fields(part)}

    return digest(json.dumps(value, sort_keys=True, default=plain))
