"""Changes a name in `newsposts.yaml`, and leaves every other character as it is."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import yaml

from newsposts_dagster.config import CONFIG_FILE, Config, load_config, parse_config, variables
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.files import write_atomically
from newsposts_dagster.core.newsrooms import MAIN


def _values(node: yaml.Node | None, key: str) -> list[yaml.Node]:
    return [value for name, value in node.value if name.value == key] if isinstance(node, yaml.MappingNode) else []


def _members(nodes: list[yaml.Node]) -> list[yaml.Node]:
    return [member for node in nodes for member in (node.value if isinstance(node, yaml.SequenceNode) else [node])]


def _channel_names(root: yaml.Node | None, newsroom: str) -> Iterator[yaml.Node]:
    listed = [section for node in _values(root, "newsrooms") for section in _values(node, newsroom)]
    for section in [root] if newsroom == MAIN else listed:
        for channels in _values(section, "channels"):
            for name, settings in channels.value:
                yield from (name, *_values(settings, "link_to"))
        for rules in (rules for review in _values(section, "review") for rules in _values(review, "senior_for")):
            yield from _members(_values(rules, "channels"))


def _newsroom_names(root: yaml.Node | None) -> Iterator[yaml.Node]:
    for sections in _values(root, "newsrooms"):
        yield from (name for name, _ in sections.value)
    for editor in _members(_values(root, "editors")):
        yield from _members(_values(editor, "newsrooms"))


def rename_channel_in_config(folder: Path, config: Config, old: str, new: str) -> Config:
    """Returns this newsroom's new config."""
    name = config.newsroom
    _rename(folder, old, new, lambda root: _channel_names(root, name), _channels_by_newsroom, name)
    return load_config(folder).all_newsrooms[name]


def _channels_by_newsroom(top: Config) -> dict[tuple[str, str], bool]:
    """With whether each is reserved for a senior, since newsrooms can share that list."""
    return {
        (newsroom, name): name in config.review.senior_for.channels
        for newsroom, config in top.all_newsrooms.items()
        for name in config.channels
    }


def rename_newsroom_in_config(folder: Path, old: str, new: str) -> None:
    _rename(folder, old, new, _newsroom_names, lambda top: {("", name): True for name in top.newsrooms}, "")


def _rename(
    folder: Path,
    old: str,
    new: str,
    nodes: Callable[[yaml.Node | None], Iterable[yaml.Node]],
    names: Callable[[Config], dict[tuple[str, str], bool]],
    within: str,
) -> None:
    """The file is replaced only by one that loads, and in which just that one of `names` differs."""
    expected = names(load_config(folder))
    expected[within, new] = expected.pop((within, old))
    path = (folder / CONFIG_FILE).resolve()
    by_hand = f'change "{old}" to "{new}" in {CONFIG_FILE} by hand, then run this again'
    try:
        text = path.read_bytes().decode()
        places = {(n.start_mark.index, n.end_mark.index) for n in nodes(yaml.compose(text)) if n.value == old}
        written = new if re.fullmatch(r"[\w-]+", new) else json.dumps(new)
        for start, end in sorted(places, reverse=True):
            text = text[:start] + written + text[end:]
        if names(parse_config(text.encode(), variables(folder))) != expected:
            raise Refused(f"nothing was renamed; {by_hand}")
        write_atomically(path, text.encode(), path.stat().st_mode & 0o777)
    except (OSError, UnicodeError) as error:
        raise Refused(f"cannot rewrite {CONFIG_FILE} ({error}); {by_hand}") from None
    except BadUsage as fault:
        raise BadUsage(f"nothing was renamed, since the config would not load:\n{fault}") from None
