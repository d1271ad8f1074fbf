"""Who is still an editor while the config has a fault: those of the last good one whom the new file still lists.

A faulty file can only remove access. Nobody is added, and no Slack id or address changes, until it is fixed.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from newsposts_dagster.config import CONFIG_FILE, Config, load_config
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.files import decode, write_atomically
from newsposts_dagster.core.general_settings import Editor
from newsposts_dagster.core.roles import ROLES
from newsposts_dagster.core.yaml_file import VARIABLE, parse_settings

EDITORS_FILE = "editors.json"  # beside the last good copy of the config, whose `editors` it overrides

_SECTION = re.compile(r"""(?:["']?(\w+)|\s+["']?(editors)["']?\s*:)""")
_COMMENT = re.compile(r"(?<!\S)#.*")


class _Listed(BaseModel):
    """A config of which every other key is ignored."""

    editors: list[Editor] | None


def save_editors(folder: Path, editors: Sequence[Editor]) -> None:
    write_atomically(folder / EDITORS_FILE, TypeAdapter(list[Editor]).dump_json(list(editors)), 0o600)


def load_running_config(folder: Path) -> Config:
    """The folder's config, less the editors who have been taken out since `up` copied it there."""
    config = load_config(folder)
    if not (saved := folder / EDITORS_FILE).exists():
        return config
    return config.model_copy(update={"editors": TypeAdapter(list[Editor]).validate_json(saved.read_bytes())})


def still_listed(editors: Sequence[Editor], content: bytes, variables: Mapping[str, str]) -> list[Editor]:
    """`content` is a config that may have any fault. An empty one is being saved, and says nothing."""
    try:
        text = decode(content)
    except UnicodeError:
        text = content.decode(errors="replace")
    if not text.strip():
        return list(editors)
    section = _editors_section(text)
    listed = _parsed(text, variables) or _parsed(section, variables)
    if listed is None:
        # An alias may stand for a value anywhere in the file.
        now = _mentioned(editors, text if "*" in _COMMENT.sub("", section) else section, variables)
    else:
        now = listed.editors or []
    by_name = {editor.name: editor for editor in now}
    return [_in_both(editor, by_name[editor.name]) for editor in editors if editor.name in by_name]


def _in_both(old: Editor, new: Editor) -> Editor:
    role = min(old.role, new.role, key=ROLES.index)
    gone = {field: None for field in ("slack", "email") if getattr(old, field) != getattr(new, field)}
    return old.model_copy(
        update=gone
        | {"role": role}
        | {"email_reviews": old.email_reviews and new.email_reviews and "email" not in gone}
    )


def _parsed(text: str, variables: Mapping[str, str]) -> _Listed | None:
    try:
        return parse_settings(CONFIG_FILE, text.encode(errors="replace"), _Listed, variables)
    except BadUsage:
        return None


def _editors_section(text: str) -> str:
    """The lines under `editors`. Where no key has that name, those under no known key, since it may be misspelt."""
    sections: dict[str, list[str]] = {}
    key = ""
    for line in text.splitlines():
        if start := _SECTION.match(line):
            key = start[1] or start[2]
        sections.setdefault(key if key in Config.model_fields else "", []).append(line)
    return "\n".join(sections.get("editors") or sections.get("", []))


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
