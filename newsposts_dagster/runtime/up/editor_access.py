"""Who is still an editor while the config has a fault: those of the last good one whom the new file still lists.

A faulty file can only remove access. Nobody is added, and no Slack id or address changes, until it is fixed.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter

from newsposts_dagster.config import CONFIG_FILE, Config, load_config
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.files import decode, write_atomically
from newsposts_dagster.core.general_settings import Editor
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.core.roles import ROLES
from newsposts_dagster.core.yaml_file import VARIABLE, parse_settings

EDITORS_FILE = "editors.json"  # beside the last good copy of the config, whose `editors` it overrides

_SECTION = re.compile(r"""(?:["']?(\w+)|\s+["']?(editors)["']?\s*:)""")
_COMMENT = re.compile(r"(?<!\S)#.*")


Model = TypeVar("Model", bound=BaseModel)
Editors = dict[str, list[Editor]]  # by newsroom


class _Own(BaseModel):
    editors: list[Editor] | None = None


class _Listed(BaseModel):
    """A config of which every other key is ignored."""

    editors: list[Editor] | None


class _Sections(BaseModel):
    newsrooms: dict[str, _Own | None] | None = None


def editors_of(config: Config) -> Editors:
    return {each.newsroom: list(each.editors) for each in (config, *config.newsrooms.values())}


def save_editors(folder: Path, config: Config) -> None:
    write_atomically(folder / EDITORS_FILE, TypeAdapter(Editors).dump_json(editors_of(config)), 0o600)


def load_running_config(folder: Path) -> Config:
    """The folder's config, less the editors who have been taken out since `up` copied it there."""
    config = load_config(folder)
    if not (saved := folder / EDITORS_FILE).exists():
        return config
    return config.with_editors(TypeAdapter(Editors).validate_json(saved.read_bytes()))


def still_listed(editors: Editors, content: bytes, variables: Mapping[str, str]) -> Editors:
    """`content` is a config that may have any fault. An empty one is being saved, and says nothing."""
    try:
        text = decode(content)
    except UnicodeError:
        text = content.decode(errors="replace")
    if not text.strip():
        return editors
    sections = _sections(text)
    top, others = sections.get("editors") or sections.get("", ""), sections.get("newsrooms", "")
    listed = _parsed(text, _Listed, variables) or _parsed(top, _Listed, variables)
    own = _parsed(text, _Sections, variables) or _parsed(others, _Sections, variables)

    def mentioned(old: Sequence[Editor], section: str) -> list[Editor]:
        # An alias may stand for a value anywhere in the file.
        return _mentioned(old, text if "*" in _COMMENT.sub("", section) else section, variables)

    def now(name: str) -> list[Editor]:
        if own and (section := (own.newsrooms or {}).get(name)) and section.editors is not None:
            return section.editors
        if not own and name != MAIN and "editors" in _COMMENT.sub("", block := _block(others, name)):
            return mentioned(editors[name], block)
        if listed is None:
            return mentioned(editors[name], top)
        return [editor for editor in listed.editors or () if name in (editor.newsrooms or [name])]

    left = {name: {editor.name: editor for editor in now(name)} for name in editors}
    return {
        name: [_in_both(e, left[name][e.name]) for e in old if e.name in left[name]] for name, old in editors.items()
    }


def _in_both(old: Editor, new: Editor) -> Editor:
    role = min(old.role, new.role, key=ROLES.index)
    gone = {field: None for field in ("slack", "email") if getattr(old, field) != getattr(new, field)}
    return old.model_copy(
        update=gone
        | {"role": role}
        | {"email_reviews": old.email_reviews and new.email_reviews and "email" not in gone}
    )


def _parsed(text: str, model: type[Model], variables: Mapping[str, str]) -> Model | None:
    try:
        return parse_settings(CONFIG_FILE, text.encode(errors="replace"), model, variables)
    except BadUsage:
        return None


def _sections(text: str) -> dict[str, str]:
    """The lines under each top-level key. Those under no known key are under "", since `editors` may be misspelt."""
    sections: dict[str, list[str]] = {}
    key = ""
    for line in text.splitlines():
        if (start := _SECTION.match(line)) and (start[1] or key != "newsrooms"):
            key = start[1] or start[2]
        sections.setdefault(key if key in Config.model_fields else "", []).append(line)
    return {key: "\n".join(lines) for key, lines in sections.items()}


def _block(section: str, name: str) -> str:
    """The line of this key, and those below it that are indented further."""
    found = re.search(
        rf"""^([ \t]+)["']?{re.escape(name)}["']?[ \t]*:.*(?:\n(?:\1[ \t].*|[ \t]*(?:#.*)?$))*""", section, re.M
    )
    return found[0] if found else ""


def _mentioned(editors: Sequence[Editor], text: str, variables: Mapping[str, str]) -> list[Editor]:
    """For text that is not valid YAML: the editors whose names it still holds, without the ids that it has lost."""
    text = VARIABLE.sub(lambda found: variables.get(found[1], ""), _COMMENT.sub("", text))

    def has(editor: Editor, field: str) -> bool:
        value = re.escape(getattr(editor, field) or "")
        before = rf"""(?:[:{{,"']|(?<!\w)-|\b{field} |&\w+ )[ \t]*"""
        after = r"(?![\w@.:-]| \w+(?![\w:]))"  # neither a key, nor the start of a longer name
        return bool(re.search(before + value + after, text))

    return [
        editor.model_copy(update={field: None for field in ("slack", "email") if not has(editor, field)})
        for editor in editors
        if has(editor, "name")
    ]
