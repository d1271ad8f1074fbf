"""A site's content files: how one is written and read, and which slugs are taken."""

import json
import re
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import yaml

from newsposts_dagster.channels.platforms.site.git import Clone
from newsposts_dagster.content.front_matter import split_front_matter
from newsposts_dagster.core.files import write_atomically
from newsposts_dagster.core.text import one_line

SitePage = dict[str, Any]  # the front matter, and the Markdown under `body`

_CONTENT = (".md", ".mdx", ".markdown", ".html", ".json")
_NOT_A_STRING = re.compile(r"(?:[ynYN]|[-+.]*\d[\d._]*(?:[eEoO][-+]?\d+)?)$")


class _Dumper(yaml.SafeDumper):
    """Also quotes what Go's and JavaScript's YAML readers would take for a number or a truth value, such as 1e3."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _NOT_A_STRING, None)


def write_page(path: str, page: SitePage) -> bytes:
    if path.endswith(".json"):
        return (json.dumps(page, ensure_ascii=False, indent=2) + "\n").encode()
    front = {key: value for key, value in page.items() if key != "body"}
    written = yaml.dump(front, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=float("inf"))
    return f"---\n{written}---\n\n{page['body']}\n".encode()


def read_page(content: bytes) -> SitePage:
    """Empty for a file that has no front matter that can be read."""
    text = content.decode("utf-8-sig", errors="replace")
    with suppress(ValueError, TypeError, RecursionError):
        front, body = split_front_matter(text)
        return {**front, "body": body.strip()} if front else {**json.loads(text)}
    return {}


def _slug_of(path: str) -> str:
    """`a.md`, `a.de.md` and `a/index.md` are all shown as `a`."""
    file = PurePosixPath(path)
    stem = file.name.partition(".")[0]
    return file.parent.name if stem in ("index", "_index") else stem


def titles_by_slug(clone: Clone, folder: str) -> dict[str, str]:
    """Each file is read once: what it said is kept with the clone, under the file's id."""
    files = {path: blob for path, blob in clone.files(folder).items() if path.lower().endswith(_CONTENT)}
    cache, known = clone.folder / "titles.json", {}
    with suppress(OSError, ValueError):
        known = json.loads(cache.read_bytes())
    if unread := sorted(set(files.values()) - set(known)):
        for blob, page in zip(unread, map(read_page, clone.contents(unread)), strict=True):
            known[blob] = [one_line(str(page.get(key) or "")) for key in ("slug", "title")]
        write_atomically(cache, json.dumps({blob: known[blob] for blob in files.values()}).encode())
    return {(known[blob][0] or _slug_of(path)).lower(): known[blob][1] for path, blob in files.items()}
