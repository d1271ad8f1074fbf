"""Changes a name in `newsposts.yaml`, and leaves every other character as it is."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from newsposts_dagster.config import CONFIG_FILE, Config, load_config, parse_config, variables
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.files import write_atomically


def _values(node: yaml.Node | None, key: str) -> list[yaml.Node]:
    return [value for name, value in node.value if name.value == key] if isinstance(node, yaml.MappingNode) else []


def _channel_names(root: yaml.Node | None) -> Iterator[yaml.Node]:
    for channels in _values(root, "channels"):
        for name, settings in channels.value:
            yield from (name, *_values(settings, "link_to"))


def rename_channel_in_config(folder: Path, config: Config, old: str, new: str) -> Config:
    """The file is replaced only by one that loads. Returns the new config."""
    path = (folder / CONFIG_FILE).resolve()
    by_hand = f'change "{old}" to "{new}" in {CONFIG_FILE} by hand, then run this again'
    try:
        text = path.read_bytes().decode()
        places = {(n.start_mark.index, n.end_mark.index) for n in _channel_names(yaml.compose(text)) if n.value == old}
        written = new if re.fullmatch(r"[\w-]+", new) else json.dumps(new)
        for start, end in sorted(places, reverse=True):
            text = text[:start] + written + text[end:]
        names = parse_config(text.encode(), variables(folder)).channels.keys()
        if names != config.channels.keys() - {old} | {new}:
            raise Refused(f"nothing was renamed; {by_hand}")
        write_atomically(path, text.encode(), path.stat().st_mode & 0o777)
    except (OSError, UnicodeError) as error:
        raise Refused(f"cannot rewrite {CONFIG_FILE} ({error}); {by_hand}") from None
    except BadUsage as fault:
        raise BadUsage(f"nothing was renamed, since the config would not load:\n{fault}") from None
    return load_config(folder)
