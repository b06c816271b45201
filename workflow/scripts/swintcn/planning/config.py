"""Merging a study's settings over the defaults, and refusing wrong ones."""

import contextlib
import json
import math
import os
from collections.abc import Mapping
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema

from swintcn.cohort.demo import DEMO
from swintcn.errors import StudyError, suggestion
from swintcn.paths import ROOT
from swintcn.planning.study_files import Settings, merge, read_yaml
from swintcn.records import typed
from swintcn.settings import Axis, Config, Range

# The keys that name the user's files, in whichever section.
PATH_KEYS = {
    "outdir",
    "scans",
    "participants",
    "folds",
    "template",
    "weights",
    "start_from",
    "atlas",
    "atlas_labels",
}


@cache
def _schema() -> Settings:
    return read_yaml(ROOT / "workflow/schemas/config.schema.yaml")


def with_defaults(settings: Settings) -> Settings:
    """The defaults, then the demo's budget if there is no data, then the user's `settings`."""
    defaults = read_yaml(ROOT / "config/config.yaml")
    whole: Settings = _typed(merge([defaults, settings]), _schema())
    _validate(whole, _schema())
    if whole["data"]["scans"] == DEMO and not whole["cohorts"]:
        whole = _typed(merge([defaults, read_yaml(ROOT / "config/demo.yaml"), settings]), _schema())
    _check_sweeps(whole["sweeps"], _schema())
    for axis in whole["search"]["space"]:
        allowed = _schema()["properties"]["train"]["properties"][axis["name"]]
        for value in axis.get("choices") or (axis["low"], axis["high"]):
            _validate(value, allowed, f"search.space.{axis['name']}.")
    return whole


def load_config(settings: Settings) -> Config:
    return as_config(with_defaults(settings))


def as_config(whole: Settings) -> Config:
    ends = {"start": whole["conversion"]["from"], "end": whole["conversion"]["to"]}
    external = whole["external"]
    if not isinstance(external, list):
        external = [external] if external["scans"] else []
    listed = {
        "data": _with_tables(whole["data"]),
        "cohorts": list(map(_with_tables, whole["cohorts"])),
        "external": list(map(_with_tables, external)),
    }
    config = typed(Config, merge([whole, {"conversion": ends}]) | listed)
    _check_combinations(config)
    _check_files(config)
    _check_space(config.search.space)
    return config


def _with_tables(cohort: Settings) -> Settings:
    tables = cohort.get("participants")
    return cohort | {"participants": [tables] if isinstance(tables, str) else tables or []}


def _typed(value: Any, schema: Settings, name: str = "") -> Any:
    """Numbers arrive as text from `--config`, and from YAML when written as 1e-4."""
    if isinstance(value, Mapping):
        known = schema.get("properties", {})
        return {key: _typed(item, known.get(key, {}), key) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, schema.get("items", {}), name) for item in value]
    if isinstance(value, date):  # as YAML reads a folder named 2027-01-04
        return value.isoformat()
    if name in PATH_KEYS and isinstance(value, str):
        value = os.path.expanduser(value)
    types = schema.get("type", "string")
    is_text = "string" in types and "integer" not in types
    if isinstance(value, str) and (not is_text or (value == "null" and "null" in types)):
        with contextlib.suppress(ValueError):
            value = json.loads(value.lower())
    is_whole = "integer" in types and isinstance(value, float) and value % 1 == 0
    return int(value) if is_whole else value


# NaN passes every bound.
_Validator = jsonschema.validators.extend(
    jsonschema.Draft202012Validator,
    type_checker=jsonschema.Draft202012Validator.TYPE_CHECKER.redefine(
        "number", lambda _, value: type(value) in (int, float) and math.isfinite(value)
    ),
)


def _validate(value: Any, schema: Settings, where: str = "") -> None:
    errors = _Validator(schema).iter_errors(value)
    if problems := [_explain(error, where) for error in errors]:
        raise StudyError(" ".join(problems))


def _explain(error: Any, where: str) -> str:
    where += "".join(f"{part}." for part in error.absolute_path)
    if error.validator == "additionalProperties":
        known = error.schema["properties"]
        return " ".join(
            f"Unknown config key '{where}{key}'.{suggestion(str(key), known)}"
            for key in error.instance
            if key not in known
        )
    hint = error.schema.get("description")
    problem = f"{error.instance!r} is not {hint}" if hint else error.message
    return f"Config key '{where.rstrip('.')}': {problem}."


def _check_combinations(config: Config) -> None:
    data, explain = config.data, config.explain
    diagnoses = [entry.name for entry in config.classes]
    course = [config.conversion.start, config.conversion.end]
    if config.task == "conversion" and [name for name in diagnoses if name in course] != course:
        raise StudyError("conversion.from and conversion.to must be two `classes`, milder first.")
    if (config.task == "regression") != bool(config.target):
        raise StudyError("task: regression and `target`, the column to predict, go together.")
    names = [one.name.casefold() for one in config.cohorts + config.external]
    if len(set(names)) < len(names):
        raise StudyError("Two of `cohorts` and `external` have the same name.")
    if config.folds == "site" and config.repeats > 1 and not data.folds:
        raise StudyError("repeats: the folds by site are the same every time.")
    if bool(explain.atlas_labels) != (explain.atlas not in (None, "mni")):
        raise StudyError(
            "explain.atlas and explain.atlas_labels go together: an image and a table."
        )
    if data.scans == DEMO and (data.participants or (data.state != "raw" and not config.cohorts)):
        raise StudyError("data.participants or data.state is set, but data.scans is still demo.")
    if config.search.encoder == "finetune" and config.train.encoder != "finetune":
        raise StudyError("search.encoder: finetune also needs train.encoder: finetune.")
    if config.head.min_key_slices > config.head.max_key_slices:
        raise StudyError("head.min_key_slices is above head.max_key_slices.")
    if config.qc.brain_ml and config.qc.brain_ml[0] >= config.qc.brain_ml[1]:
        raise StudyError("qc.brain_ml: give the lower limit first.")


def named_files(config: Config) -> list[tuple[str, Path]]:
    """The user's files and folders other than the scans, each with its key."""
    explain = config.explain
    files = {
        "data.folds": config.data.folds,
        "registration.template": config.registration.template,
        "train.weights": config.train.weights,
        "train.start_from": config.train.start_from,
        "explain.atlas": explain.atlas if explain.atlas_labels else None,
        "explain.atlas_labels": explain.atlas_labels,
    }
    tables = [("data.participants", path) for path in config.data.participants]
    for key, origins in ("cohorts", config.cohorts), ("external", config.external):
        tables += [(f"{key}.participants", path) for one in origins for path in one.participants]
    return tables + [(key, Path(path)) for key, path in files.items() if path]


def _check_files(config: Config) -> None:
    for key, path in named_files(config):
        if not path.exists():
            raise StudyError(f"{key}: no such file or folder: {path}")


def _check_sweeps(sweeps: list[Settings], schema: Settings) -> None:
    known = schema["properties"]["custom_models"]["items"]["properties"]["settings"]["properties"]
    for sweep in sweeps:
        name = sweep["setting"]
        if name not in known:
            raise StudyError(f"sweeps: unknown setting '{name}'.{suggestion(name, known)}")
        sweep["values"] = [_typed(value, known[name]) for value in sweep["values"]]
        for value in sweep["values"]:
            _validate(value, known[name], f"sweeps.{name}.")


def _check_space(space: list[Axis]) -> None:
    names = [axis.name for axis in space]
    for axis in space:
        if names.count(axis.name) > 1:
            raise StudyError(f"search.space lists {axis.name} twice.")
        if isinstance(axis, Range) and axis.low >= axis.high:
            raise StudyError(f"search.space: low must be below high for {axis.name}.")
        if isinstance(axis, Range) and axis.log and axis.low <= 0:
            raise StudyError(f"search.space: a log scale needs low above 0 for {axis.name}.")
