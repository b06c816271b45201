"""Reading study files, and merging them as Snakemake does."""

from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from swintcn.atomic import PathLike
from swintcn.errors import StudyError

Settings = dict[str, Any]  # as a file spells them, before they are checked and typed


class _StrictLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        first: dict[str, int] = {}
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in first:
                raise StudyError(
                    f"line {key.start_mark.line + 1}: '{key.value}' is already set on line "
                    f"{first[key.value]}, which would be dropped. Merge the two."
                )
            first[key.value] = key.start_mark.line + 1
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except ValueError as error:  # such as 2027-13-04, which YAML takes for a date
            place = f"line {node.start_mark.line + 1}"
            raise StudyError(f"{place}: put {node.value} in quotes ({error}).") from None


def read_yaml(path: PathLike) -> Settings:
    try:
        text = Path(path).expanduser().read_bytes()
        # Snakemake takes JSON too, whose tabs YAML refuses.
        is_json = text.lstrip().startswith(b"{")
        content = yaml.load(text.expandtabs() if is_json else text, _StrictLoader)
    except StudyError as error:
        raise StudyError(f"{path}, {error}") from None
    except (OSError, yaml.YAMLError) as error:
        raise StudyError(f"{path}: {error}") from None
    if not isinstance(content, dict):
        raise StudyError(f"{path}: expected settings as `key: value` lines.")
    return content


def merge(layers: Iterable[Mapping[str, Any]]) -> Settings:
    """Dictionaries key by key, anything else replaced."""

    def over(lower: Any, upper: Any) -> Any:
        if not isinstance(lower, Mapping) or not isinstance(upper, Mapping | None):
            return upper
        return {**lower, **{key: over(lower.get(key), new) for key, new in (upper or {}).items()}}

    merged: Settings = reduce(over, layers, {})
    return merged
