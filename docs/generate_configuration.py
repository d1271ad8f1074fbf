"""Writes configuration.md from the settings models: python docs/generate_configuration.py"""

import json
import pkgutil
import typing
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from newsposts_dagster.channels import kinds
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import spell
from newsposts_dagster.ingest import settings as ingest
from newsposts_dagster.ingest.sources.base import Source

PAGE = Path(__file__).with_name("configuration.md")
INTRODUCTION = """\
# Configuration

Every key of `newsposts.yaml`. `sources`, `editors` and `channels` are enough. `${NAME}` reads the environment or the
home's `.env`; inside `{ }` or `[ ]`, put quotes around it. Durations are written `30s`, `90m`, `4h` or `3d`. An address
that credentials are sent to must be https, unless it is a private one.

A value is read as it is written, so `language: no` is Norwegian and `20:30` a time. One that cannot be what was meant
is refused with its line, and `newsposts doctor` names settings that have no effect. The file may hold 2 MB and 60,000
keys and values, counting all that each alias repeats.

This page is written by `python docs/generate_configuration.py`.
"""


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for part in typing.get_args(annotation):
        yield from _models_in(part)


def _default(field: FieldInfo) -> str:
    value = field.default
    if field.is_required():
        return "required"
    if isinstance(value, timedelta):
        return f"`{spell(value)}`"
    if field.default_factory or isinstance(value, BaseModel) or value in (None, [], {}, ""):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value, default=str)}`"


def _section(title: str, model: type[BaseModel], shared: type[BaseModel] | None = None) -> Iterator[str]:
    """`shared` holds keys that are listed elsewhere, unless this model gives them another default."""
    common = shared.model_fields if shared else {}
    fields = {
        field.alias or name: field
        for name, field in model.model_fields.items()
        if name not in common or (name != "kind" and field.default != common[name].default)
    }
    yield f"\n## {title}\n\n| Key | Default | Meaning |\n|---|---|---|"
    for name, field in sorted(fields.items(), key=lambda pair: (not pair[1].is_required(), pair[0])):
        options = typing.get_args(field.annotation) if typing.get_origin(field.annotation) is typing.Literal else ()
        choices = f" One of {', '.join(f'`{option}`' for option in options)}." if len(options) > 1 else ""
        default = "" if name == "kind" else _default(field)
        yield f"| `{name}` | {default} | {field.description or common[name].description}{choices} |"
    for name, field in sorted(fields.items()):
        for inner in set(_models_in(field.annotation)) - {Channel, Source, Config}:
            yield from _section(f"`{name}`" if model is Config else f"{title}: `{name}`", inner)


def page() -> str:
    lines = [*_section("Top level", Config), *_section("Every source", Source)]
    for kind, name in ingest.KINDS.items():
        source = pkgutil.resolve_name(f"newsposts_dagster.ingest.sources.{kind}:{name}")
        lines += _section(f"Source `{kind}`", source, Source)
    lines += _section("Every channel", Channel)
    for kind in sorted(kinds.KINDS):
        lines += _section(f"Channel `{kind}`", kinds.channel_class(kind), Channel)
    return INTRODUCTION + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
