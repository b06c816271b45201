"""Typed records as JSON. A `Path` is stored relative to its file, so that a folder can move."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, cast, get_origin, get_type_hints

from swintcn.atomic import PathLike
from swintcn.files import write_text


def typed[T](kind: type[T], plain: Any) -> T:
    """A record from dictionaries and lists. Raises ValueError if they do not fit."""
    record: T = _adapter(cast(Any, kind)).validate_python(plain)
    return record


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def values_of(record: Any) -> dict[str, Any]:
    """A record's own fields by name; unlike `asdict`, it copies nothing."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def part_of[T](record: T, kind: type[T]) -> T:
    """The fields of `record` that its base class `kind` has, as that class."""
    return kind(**{field.name: getattr(record, field.name) for field in fields(cast(Any, kind))})


def make_absolute[T](value: T) -> T:
    """Return `value` with each `Path` in its records, lists and dictionaries made absolute."""
    item: Any = value
    if isinstance(item, Path):
        item = item.absolute()
    elif is_dataclass(item):
        item = replace(cast(Any, item), **make_absolute(values_of(item)))
    elif isinstance(item, dict):
        item = {key: make_absolute(part) for key, part in item.items()}
    elif isinstance(item, list | tuple):
        item = type(item)(map(make_absolute, item))
    return cast(T, item)


def write_record(path: PathLike, record: Any) -> None:
    def plain(part: Any) -> Any:
        if isinstance(part, Path):
            return {"$path": os.path.relpath(part, Path(path).parent)}
        return values_of(part)

    write_text(path, json.dumps(record, default=plain))


def read_record[T](path: PathLike, kind: type[T]) -> T:
    folder = os.path.dirname(path)

    def located(part: dict[str, Any]) -> Any:
        return os.path.normpath(os.path.join(folder, part["$path"])) if "$path" in part else part

    return typed(kind, json.loads(Path(path).read_bytes(), object_hook=located))


def read_if_whole[T](path: PathLike, kind: type[T]) -> T | None:
    """None for a file that is absent or damaged, which its reader then makes again."""
    try:
        return read_record(path, kind)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def read_lists[T](paths: Iterable[PathLike], kind: type[list[T]]) -> list[T]:
    return [record for path in paths for record in read_record(path, kind)]


def job_files[T](kind: type[T], named: Mapping[str, Any]) -> T:
    """A record of paths from a rule's named files. A rule gives `[]` for a file that is None."""

    def paths(value: Any, hint: Any) -> Any:
        if get_origin(hint) is list:
            return list(map(Path, value))
        return Path(value) if value else None

    return kind(**{name: paths(named[name], hint) for name, hint in get_type_hints(kind).items()})
