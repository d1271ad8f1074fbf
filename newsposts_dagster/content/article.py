"""An article as one piece of text, so that every door shows, edits and approves all of it like any other post.

# Headline

The standfirst, in one paragraph.

The body, in Markdown.

Slug: headline
Tags: ports, weather
Source: The Gazette https://gazette.example/story
"""

import re
from dataclasses import dataclass

from newsposts_dagster.core.text import explain, one_line, shorten
from newsposts_dagster.rules.links import absolute

LONGEST_ARTICLE = 20_000  # characters, unless the channel sets `max_length`
LONGEST_SLUG = 80
LONGEST_TAG = 50

_FIELD = re.compile(r"(slug|tags|source):[ \t]*(.*)", re.IGNORECASE)
_MARKUP = re.compile(r"(?:<[A-Za-z/!?]|\{\{[<%]|\]\()\S{0,30}")  # the start of a tag, a shortcode or a link
_NOT_PROSE = re.compile(r"^#+ |(?:^[ \t]*(?:slug|tags|source):.*\n?)+\s*\Z", re.IGNORECASE | re.MULTILINE)
_SLUG = re.compile(r"[^\W_]+(?:-[^\W_]+)*")


@dataclass(frozen=True)
class Citation:
    name: str
    url: str


@dataclass(frozen=True)
class Article:
    headline: str
    standfirst: str
    body: str
    slug: str
    tags: tuple[str, ...] = ()
    sources: tuple[Citation, ...] = ()

    @property
    def as_preview(self) -> dict[str, str]:
        """The title and description of its link preview."""
        return {"title": shorten(self.headline, 200), "description": shorten(one_line(self.standfirst), 300)}

    @property
    def front_matter(self) -> list[str]:
        """The words that a site's theme lays out itself."""
        return [self.headline, self.standfirst, *self.tags, *(source.name for source in self.sources)]

    @property
    def text(self) -> str:
        fields = [f"Slug: {self.slug}", *([f"Tags: {', '.join(self.tags)}"] if self.tags else [])]
        fields += [f"Source: {f'{source.name} {source.url}'.strip()}" for source in self.sources]
        return "\n\n".join(filter(None, (f"# {self.headline}", self.standfirst, self.body, "\n".join(fields))))


def markup_in(*texts: str) -> list[str]:
    """The first thing in each text that looks like markup. Readers would see it as it is typed."""
    return [found[0] for text in texts if (found := _MARKUP.search(text))]


def prose_of(text: str) -> str:
    """An article's text with spaces in place of its heading marks and closing fields, so that offsets still hold."""
    return _NOT_PROSE.sub(lambda part: " " * len(part[0]), text)


def parse_citation(written: str) -> Citation:
    """A name, if there is one, and then a link."""
    name, _, link = written.rpartition(" ")
    if not (url := absolute(link)):
        raise ValueError(f'the source "{explain(written, 100)}" must end with a full link')
    return Citation(name.strip(), url)


def take_fields(lines: list[str], pattern: re.Pattern[str] = _FIELD) -> dict[str, list[str]]:
    """Removes the closing `Slug:`, `Tags:` and `Source:` lines, and gives their values."""
    fields: dict[str, list[str]] = {"slug": [], "tags": [], "source": []}
    while lines and (field := pattern.fullmatch(lines[-1].strip())):
        fields[field[1].lower()].insert(0, field[2])
        lines.pop()
    return fields


def parse_article(text: str) -> Article:
    """Raises `ValueError`, with what the editor should change."""
    first, *lines = text.strip().replace("\r\n", "\n").split("\n")
    if not first.startswith("# ") or not first[2:].strip():
        raise ValueError("an article starts with `# ` and its headline")
    fields = take_fields(lines)
    standfirst, _, body = "\n".join(lines).strip().partition("\n\n")
    if not standfirst:
        raise ValueError("an article needs a standfirst after its headline")
    if len(fields["slug"]) != 1:
        raise ValueError("an article ends with one `Slug:` line, then any `Tags:` and `Source:` lines")
    [slug] = fields["slug"]
    if not _SLUG.fullmatch(slug) or slug != slug.lower() or len(slug) > LONGEST_SLUG:
        raise ValueError(f"the slug may hold up to {LONGEST_SLUG} small letters, digits and single hyphens")
    tags = tuple(tag.strip() for line in fields["tags"] for tag in line.split(",") if tag.strip())
    return Article(
        first[2:].strip(), standfirst, body.strip(), slug, tags, tuple(map(parse_citation, fields["source"]))
    )


def is_fit_tag(tag: str) -> bool:
    """Site generators make a folder of each tag, and one that they cannot make stops the whole build."""
    return len(tag) <= LONGEST_TAG and not re.search(r"\.\.|(?:^|/)\W*index\.", tag, re.IGNORECASE)


def article_faults(text: str) -> list[str]:
    try:
        article = parse_article(text)
    except ValueError as error:
        return [str(error)]
    faults = ['the slug "index" would take the place of the site\'s own page'] if article.slug == "index" else []
    unfit = (shorten(tag, 60) for tag in article.tags if not is_fit_tag(tag))
    return faults + [f'the tag "{tag}" is too long, or reads as the path of a file' for tag in unfit]
