"""Reads a YAML file into a settings model, and reports each fault with its line."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from newsposts_dagster.core import secrets
from newsposts_dagster.core.bounded_yaml import LONGEST_VALUE, MAX_BYTES, TooLarge, compose_yaml
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.files import decode
from newsposts_dagster.core.settings import DATE_FORM, suggest
from newsposts_dagster.core.text import shorten

MOST_FAULTS = 10
LONGEST_FAULT = 500

Place = tuple[str | int, ...]
M = TypeVar("M", bound=BaseModel)

VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile("TOKEN|KEY|SECRET|PASS", re.IGNORECASE)
# Where YAML needs a space: in an indent, or after a dash or a key. It would read one as part of the word.
_PASTED_SPACE = re.compile(rb"^ *(?:- +)?(?:-|\w+:)?\xc2\xa0", re.MULTILINE)
_HASH_AS_VALUE = re.compile(r"\s*(?:-|[\w-]+:)\s+#\w+(?:[\s,]*#[\w-]+|-\w+)*\s*")


class _Reader:
    """Leaves every value as text for pydantic, since YAML would read `language: no` and `20:30` as other things."""

    def __init__(self, name: str, text: str, variables: Mapping[str, str]) -> None:
        self.name, self.written, self.variables = name, text.splitlines(), variables
        self.bytes_left = MAX_BYTES  # for what variables add
        self.lines: dict[Place, int] = {}
        self.unset: dict[str, str] = {}  # each variable's fault, so that all are named at once

    def fault(self, place: Place, message: str, under: Place = ()) -> str:
        """`under` is a section that inherits from the top level, so `place` may be written in either."""
        starts = ((*section, *place[:end]) for end in range(len(place), 0, -1) for section in (under, ()))
        known = next((start for start in starts if start in self.lines), under)
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in (*under, *place)).lstrip(".")
        where = f"{self.name}, line {self.lines[known]}" if known else self.name
        return shorten(secrets.redact(": ".join(filter(None, (where, path, message)))), LONGEST_FAULT)

    def read(self, node: yaml.Node, place: Place = ()) -> Any:
        self.lines.setdefault(place, node.start_mark.line + 1)
        if node.tag.startswith("!"):
            advice = "put it in quotes, or write ${NAME} for a variable"
            raise BadUsage(self.fault(place, f"starts with !, which YAML takes for a tag; {advice}"))
        if isinstance(node, yaml.SequenceNode):
            return [self.read(child, (*place, index)) for index, child in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if not node.tag.endswith(":null"):
            return self._text(node.value, place)
        if any(map(_HASH_AS_VALUE.fullmatch, self.written[node.start_mark.line : node.start_mark.line + 1])):
            raise BadUsage(self.fault(place, "has no value, since # starts a comment; leave the # out, or use quotes"))
        return None

    def _text(self, written: str, place: Place) -> str:
        if "${" in VARIABLE.sub("", written) or (written.startswith("$") and written[1:] in self.variables):
            raise BadUsage(self.fault(place, "write a variable as ${NAME}, with only its name between the braces"))
        text = VARIABLE.sub(lambda match: self._variable(match[1], place), written)
        if len(text) > LONGEST_VALUE:
            raise BadUsage(self.fault(place, f"is longer than {LONGEST_VALUE:,} characters"))
        return text

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, child in node.value:
            if key.tag.endswith(":merge"):
                for parent in child.value if isinstance(child, yaml.SequenceNode) else [child]:
                    inherited = self.read(parent, (*place, "<<"))
                    for name, value in (inherited if isinstance(inherited, dict) else {"<<": inherited}).items():
                        merged.setdefault(name, value)
                continue
            if not isinstance(key, yaml.ScalarNode):
                raise BadUsage(self.fault(place, "starts with a brace or bracket that YAML misreads; put it in quotes"))
            name = str(key.value)
            self.lines[*place, name] = key.start_mark.line + 1
            if name in own:
                raise BadUsage(self.fault((*place, name), "this key is given twice; join the two"))
            own[name] = self.read(child, (*place, name))
        return merged | own

    def _variable(self, name: str, place: Place) -> str:
        if name not in self.variables:
            if name not in self.unset and len(self.unset) < MOST_FAULTS:
                self.unset[name] = self.fault(place, f"{name} is not set; put it in the environment or in .env")
            return ""
        self.bytes_left -= len(self.variables[name])
        if self.bytes_left < 0:
            raise BadUsage(self.fault(place, f"its variables make the file larger than {MAX_BYTES // 10**6} MB"))
        secrets.note_variable(self.variables[name])
        if _SECRET_NAME.search(name):
            secrets.remember(self.variables[name])
        return self.variables[name]

    def describe(self, error: ErrorDetails, under: Place) -> str:
        context = error.get("ctx", {})
        # pydantic adds the names of union members, such as `list[str]`, which are not places in the file.
        place = tuple(part for part in error["loc"] if not re.search(r"\[|^constrained-|^(bool|int|str)$", str(part)))
        match error["type"]:
            case "missing":
                message = "is required"
            case "model_type" | "dict_type":
                message = "must be a set of `key: value` lines"
            case "list_type":
                message = "must be a list, with `- ` before each entry"
            case "string_type":
                message = "must be text; put it in quotes if it holds a colon or a bracket"
            case "int_parsing" | "int_type":
                message = "must be a whole number in digits alone, such as 1200"
            case "float_parsing" | "float_type":
                message = "must be a number with no unit, such as 2 or 0.5"
            case "bool_parsing" | "bool_type":
                message = "must be true or false"
            case kind if kind.startswith("date_"):
                message = DATE_FORM
            case "literal_error":
                message = f"must be {context['expected']}"
                if "did you" in (hint := suggest(str(error["input"]), re.findall("'(.*?)'", context["expected"]))):
                    message += f"; {hint}"
            case _:
                message = error["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
        return self.fault((*place, *context.get("place", ())), message, under)


def _syntax_fault(name: str, content: bytes, error: yaml.YAMLError) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        number = content[: getattr(error, "position", 0)].count(b"\n") + 1
        return f"{name}, line {number}: holds a byte that is not text; save the file as UTF-8"
    lines = content.splitlines()
    line = lines[error.problem_mark.line] if error.problem_mark.line < len(lines) else b""
    hint = ""
    if b"\t" in line:
        hint = "; indent with spaces, not tabs"
    elif line.startswith(b"```"):
        hint = "; remove the ``` lines around it"
    elif b"${" in line or b"?" in line:
        hint = '; inside { } or [ ], put quotes around a URL or a "${NAME}"'
    return f"{name}, line {error.problem_mark.line + 1}: not valid YAML: {error.problem}{hint}"


@dataclass(frozen=True)
class SettingsFile:
    """A file's values, before any model has checked them."""

    values: Any
    _reader: _Reader

    def fault(self, place: Place, message: str) -> BadUsage:
        return BadUsage(self._reader.fault(place, message))

    def validate(self, model: type[M], values: object, under: Place = ()) -> M:
        """`under` is the section that gave `values`, with what it inherits from the top level."""
        try:
            return model.model_validate(values)
        except ValidationError as error:
            faults = (self._reader.describe(each, under) for each in error.errors()[:MOST_FAULTS])
            raise BadUsage("\n".join(dict.fromkeys(faults))) from None


def parse_settings(name: str, content: bytes, model: type[M], variables: Mapping[str, str]) -> M:
    file = read_settings(name, content, variables)
    return file.validate(model, file.values)


def read_settings(name: str, content: bytes, variables: Mapping[str, str]) -> SettingsFile:
    """`name` is the file's, for errors. `${NAME}` in a value is replaced from `variables`. Raises `BadUsage`."""
    if pasted := _PASTED_SPACE.search(content):
        number = content.count(b"\n", 0, pasted.start()) + 1
        raise BadUsage(f"{name}, line {number}: holds a no-break space, as pasted text does; type a plain one")
    try:
        root = compose_yaml(content)
    except TooLarge as error:
        raise BadUsage(f"{name} {error}") from None
    except yaml.YAMLError as error:
        raise BadUsage(_syntax_fault(name, content, error)) from None
    reader = _Reader(name, decode(content), variables)
    values = reader.read(root) if root else None
    if reader.unset:
        raise BadUsage("\n".join(reader.unset.values()))
    return SettingsFile(values or {}, reader)
