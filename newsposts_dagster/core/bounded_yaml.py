"""Loads YAML within size limits, since aliases and merges can expand a few lines into gigabytes."""

from dataclasses import dataclass
from typing import Any

import yaml

MAX_BYTES = 2_000_000
MAX_VALUES = 60_000  # with each alias counted as all that it stands for
MAX_DEPTH = 30
LONGEST_VALUE = 20_000  # characters

_SafeLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TextLoader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class TooLarge(ValueError):
    """Its message follows the name of what was read."""


@dataclass
class _Size:
    values: int = 1
    characters: int = 0
    depth: int = 0


def _require_small(content: bytes | str) -> None:
    """Adds up the parser's events, so nothing is built and the work stops at the first limit."""
    if len(content) > MAX_BYTES:
        raise TooLarge(f"is larger than the limit of {MAX_BYTES // 10**6} MB")
    total, anchors = _Size(0), dict[str | None, _Size]()
    unclosed: list[tuple[str | None, _Size]] = []  # each collection's anchor, and the total before it began
    for event in yaml.parse(content, _SafeLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            size = _Size(
                total.values - before.values, total.characters - before.characters, total.depth - len(unclosed)
            )
            anchors[anchor], total.depth = size, max(total.depth, before.depth)
            continue
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, _Size(total.values, total.characters, total.depth)))
            size, total.depth = _Size(), 0
            anchors[event.anchor] = _Size(depth=MAX_DEPTH + 1)  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.ScalarEvent):
            size = anchors[event.anchor] = _Size(characters=len(event.value))
            if size.characters > LONGEST_VALUE:
                raise _at(event, f"holds a value longer than {LONGEST_VALUE:,} characters")
        elif isinstance(event, yaml.AliasEvent):
            size = anchors.get(event.anchor, _Size())
        else:
            continue
        total.values += size.values
        total.characters += size.characters
        total.depth = max(total.depth, len(unclosed) + size.depth)
        if total.depth > MAX_DEPTH:
            raise _at(event, f"nests more than {MAX_DEPTH} levels deep")
        if total.values > MAX_VALUES or total.characters > MAX_BYTES:
            limits = f"{MAX_VALUES:,} keys and values or {MAX_BYTES // 10**6} MB"
            raise _at(event, f"holds more than {limits}, counting all that each alias (*name) repeats")


def _at(event: yaml.Event, fault: str) -> TooLarge:
    return TooLarge(f"{fault}, at line {event.start_mark.line + 1 if event.start_mark else 1}")


def compose_yaml(content: bytes | str) -> yaml.Node | None:
    """Raises `TooLarge` or `yaml.YAMLError`."""
    _require_small(content)
    root: yaml.Node | None = yaml.compose(content, _SafeLoader)
    return root


def load_yaml(content: bytes | str, *, as_text: bool = False) -> Any:
    """`as_text` keeps `1.10` and `no` as written. Raises `ValueError`, such as `TooLarge`, or `yaml.YAMLError`."""
    _require_small(content)
    return yaml.load(content, _TextLoader if as_text else _SafeLoader)
