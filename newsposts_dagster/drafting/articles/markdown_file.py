"""Reads a person's Markdown file as an article."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from newsposts_dagster.content.article import Article, Citation, parse_citation, take_fields
from newsposts_dagster.content.front_matter import split_front_matter
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.files import decode, read_up_to
from newsposts_dagster.core.text import explain, one_line
from newsposts_dagster.drafting.articles.existing_titles import slug_of

LARGEST_FILE = 1_000_000  # bytes

_FIELD = re.compile(r"(slug|tags|source(?=:.*https?://\S+$)):[ \t]*(.*)", re.IGNORECASE)  # other sources are prose
_STANDFIRST_KEYS = ("standfirst", "description", "summary", "subtitle", "excerpt")


@dataclass(frozen=True)
class ArticleFile:
    article: Article
    notes: tuple[str, ...]


def read_article_file(file: Path) -> ArticleFile:
    try:
        if len(content := read_up_to(file, LARGEST_FILE)) > LARGEST_FILE:
            raise ValueError("it is larger than 1 MB")
        text = decode(content)
        if "\0" in text or text.startswith("{\\rtf"):
            raise ValueError("it is not plain text; save it as Markdown, in UTF-8")
        return _parse("\n".join(text.splitlines()).lstrip())
    except OSError as error:
        raise Refused(f"cannot read {file}: {error.strerror}") from None
    except ValueError as error:
        raise Refused(f"{file} was not submitted: {error}") from None


def _plain(inline: Token) -> str:
    kept = (each for each in inline.children or () if each.type not in ("image", "html_inline"))
    return one_line("".join(" " if each.type.endswith("break") else each.content for each in kept))


def _text(keys: dict[str, Any], *names: str) -> str:
    """The first of these keys that has a value, which is used up."""
    for name in names:
        if isinstance(value := keys.pop(name, ""), list | dict):
            raise ValueError(f"`{name}` must be text; put it in quotes")
        if text := one_line(str(value)):
            return text
    return ""


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _citation(given: Any) -> Citation:
    if isinstance(given, dict):
        given = f"{given.get('name') or given.get('title') or ''} {given.get('url') or given.get('link')}"
    if linked := re.fullmatch(r"\[(.*)\]\((\S+)\)", str(given)):
        given = " ".join(linked.groups())
    return parse_citation(one_line(str(given)))


def _parse(text: str) -> ArticleFile:
    written, text = split_front_matter(text, as_text=True)
    keys = {key.lower(): value for key, value in written.items()}
    lines = re.sub(r"\A\s*#(?=[^\s#])", "# ", text).rstrip().split("\n")
    tags = [tag for each in _list(keys.pop("tags", None)) for tag in str(each).split(",")]
    sources = [*_list(keys.pop("sources", None)), *_list(keys.pop("source", None))]
    fields = take_fields(lines, _FIELD)
    tags += ",".join(fields["tags"]).split(",")

    tokens = MarkdownIt().parse("\n".join(lines))
    blocks = [(block, tokens[at + 1 : at + 2]) for at, block in enumerate(tokens) if block.map and not block.level]
    headline, standfirst = _text(keys, "title", "headline"), _text(keys, *_STANDFIRST_KEYS)
    used: list[Token] = []
    # A comment or a picture may stand above the headline.
    texts = [
        (block, inner[0]) for block, inner in blocks if block.nesting == 1 and (block.tag != "p" or _plain(*inner))
    ]
    if texts and texts[0][0].tag == "h1" and headline.casefold() in ("", _plain(texts[0][1]).casefold()):
        block, inline = texts.pop(0)
        headline = headline or _plain(inline)
        used.append(block)
    if not headline:
        raise ValueError("it has no headline; start it with `# ` and the headline, or give `title:` in front matter")
    if not standfirst:
        if not (paragraphs := [(block, inline) for block, inline in texts if block.tag == "p"]):
            raise ValueError("it has no paragraph to open with; add one, or give `description:` in front matter")
        block, inline = paragraphs[0]
        standfirst = _plain(inline)
        # A standfirst is plain text, so a paragraph with a link or a picture also stays in the body.
        if block is texts[0][0] and not any(each.attrs or each.type == "html_inline" for each in inline.children or ()):
            used.append(block)
    gone = {number for block in used for number in range(*(block.map or (0,)))}
    body = "\n".join(line for number, line in enumerate(lines) if number not in gone).strip()

    slug = slug_of(_text(keys, "slug") or " ".join(fields["slug"][-1:]) or headline)
    if not slug:
        raise ValueError("no slug can be made from its headline; give `slug:` in front matter")
    kept_tags = tuple(dict.fromkeys(filter(None, (one_line(tag).lstrip("#") for tag in tags))))
    article = Article(headline, standfirst, body, slug, kept_tags, tuple(map(_citation, sources + fields["source"])))
    notes = [f"front matter that was left out: {explain(', '.join(keys))}"] if keys else []
    pictures = (each.attrs["src"] for token in tokens for each in token.children or () if each.type == "image")
    notes += [f"the picture {explain(src, 100)} will not be shown" for src in pictures]
    return ArticleFile(article, tuple(notes))
