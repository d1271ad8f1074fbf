"""Reads the YAML or TOML at the top of a Markdown file."""

import re
import tomllib
from typing import Any

import yaml

from newsposts_dagster.core.bounded_yaml import TooLarge, load_yaml
from newsposts_dagster.core.text import explain

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\r?\n(.*?)^\1[ \t]*\r?$", re.DOTALL | re.MULTILINE)


def split_front_matter(text: str, *, as_text: bool = False) -> tuple[dict[str, Any], str]:
    """The keys, if any, and the text after them. `as_text` keeps `1.10` and `no` as written. Raises `ValueError`."""
    if not (found := _FRONT_MATTER.match(text)):
        return {}, text
    try:
        keys = (load_yaml(found[2], as_text=as_text) if found[1] == "---" else tomllib.loads(found[2])) or {}
    except TooLarge as error:
        raise ValueError(f"its front matter {error}") from None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"its front matter cannot be read ({explain(error)}); quote any value with a colon") from None
    if not isinstance(keys, dict):
        raise ValueError("its front matter must be lines of `key: value`")
    return keys, text[found.end() :]
