"""Settings dataclasses to and from YAML and plain data, with errors that name the setting."""

import dataclasses
import difflib
import re
import typing
from collections.abc import Iterable
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar

import pydantic
import yaml

from navol.errors import NavolError, require

Settings = TypeVar("Settings")


_MISREAD = re.compile(r"[-+]?0[\d_]+|[-+]?\d.*:.*|\d{4}-.*|yes|no|on|off", re.IGNORECASE)
"""YAML 1.1 takes 010 for eight, 1:30 for ninety, a name for a date and `on` for 1. As text, their setting decides."""
_UNKNOWN = "unexpected_keyword_argument"
_INVISIBLE = {"\t": "a tab", "\xa0": "a no-break space"}


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where PyYAML would keep the last."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        if kind is yaml.ScalarNode and _MISREAD.fullmatch(value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        data = yaml.load(text := path.read_bytes(), _Loader)
    except OSError as error:
        raise NavolError(f"cannot read {path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        for number, row in enumerate(text.decode(errors="replace").splitlines()[:line], 1):
            for character, name in _INVISIBLE.items():
                require(character not in row.partition("#")[0], f"{path}, line {number} has {name}: use plain spaces")
        raise NavolError(f"{path}, line {line}: {error.problem}") from error
    except yaml.YAMLError as error:
        raise NavolError(f"{path} is not UTF-8 text") from error
    require(data is not None, f"{path} is empty")
    require(isinstance(data, dict), f"{path} must hold lines of the form 'name: value'")
    return data


def is_blank(path: Path, name: str) -> bool:
    """Whether nothing follows `name:` in a file that `read_yaml` accepts. YAML takes that for null."""
    root = yaml.compose(path.read_bytes(), _Loader)
    return root is not None and any(key.value == name and value.value == "" for key, value in root.value)


def parse(kind: type[Settings], data: dict[str, Any], source: object) -> Settings:
    """Build the dataclass `kind` from plain data. `source` says in errors where the data came from."""
    try:
        return pydantic.TypeAdapter(kind).validate_python(data, extra="forbid")
    except NavolError as error:
        raise NavolError(f"{source}: {error}") from error
    except pydantic.ValidationError as errors:
        first = errors.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            raise NavolError(f"{source}: {name} is missing") from errors
        require(first["input"] is not None or first["type"] == _UNKNOWN, f"{source}: {name} has no value")
        require(first["type"] != "tuple_type", f"{source}: {name} must be a list in brackets, not {first['input']!r}")
        if first["type"] != _UNKNOWN:
            raise NavolError(f"{source}: {name}: {first['msg'].lower()}, not {first['input']!r}") from errors
        nearest = difflib.get_close_matches(name, _names(kind), n=1, cutoff=0)[0]
        raise NavolError(f"{source}: there is no setting {name}; the nearest is {nearest}") from errors


def plain(settings: Any, exclude_none: bool = False) -> dict[str, Any]:
    """The inverse of `parse`: data that JSON and YAML can hold."""
    return pydantic.TypeAdapter(type(settings)).dump_python(settings, mode="json", exclude_none=exclude_none)


def assignments(words: Iterable[str], option: str) -> dict[str, str]:
    """The settings that an option's words of the form NAME=VALUE give, for `parse`."""
    pairs = [word.partition("=") for word in words]
    require(all(sign for _, sign, _ in pairs), f"{option} takes words of the form NAME=VALUE")
    return {name: value for name, _, value in pairs}


def overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Plain settings, with those of `over` taking the place of those of `under` at every depth."""
    both = {name for name, value in over.items() if isinstance(value, dict) and isinstance(under.get(name), dict)}
    return under | over | {name: overlay(under[name], over[name]) for name in both}


def _names(kind: Any) -> list[str]:
    names = []
    for name, inner in typing.get_type_hints(kind).items():
        groups = filter(dataclasses.is_dataclass, typing.get_args(inner) if isinstance(inner, UnionType) else [inner])
        names += [name, *(f"{name}.{part}" for group in groups for part in _names(group))]
    return names
