"""Makes XML as people really write and save it fit for a parser."""

import re
from xml.parsers import expat

from newsposts_dagster.core.text import printable
from newsposts_dagster.ingest.feeds.documents import NotAFeed

LONGEST_ENTITY = 500

_REFERENCES = re.compile(rb"(?:&#(?:\d{1,12}|x[0-9a-fA-F]{1,12});)+")
_STRAY_AMPERSAND = re.compile(
    rb"(<!\[CDATA\[.*?(?:]]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)", re.DOTALL
)
_FIRST_TAG = re.compile(rb"<(?:rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]|\Z")
_ENTITY_VALUE = re.compile(rb"""<!ENTITY\s[^"'<>]*(?:"([^"]*)|'([^']*))""")
_NAMED_REFERENCE = re.compile(rb"[&%](?!amp;|lt;|gt;|quot;|apos;)[A-Za-z_][\w.-]{0,99};")
_DECLARATIONS = re.compile(rb"\A(?:\s*<\?xml\s[^>]*>)*\s*")


def without_declaration(body: bytes) -> bytes:
    """For a document that is now UTF-8, whatever it says."""
    return _DECLARATIONS.sub(b"", body, count=1)


def is_well_formed(body: bytes) -> bool:
    def refuse_doctype(*_: object) -> None:
        raise ValueError("its entities would be dropped, or expanded without end")

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(body.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError):
        return False
    return True


def repair(body: bytes) -> bytes:
    """With no bare `&`, and no reference to an entity: a parser would drop it, or expand it without end."""
    prolog = body[: next(_FIRST_TAG.finditer(body)).start()]
    for value in map(b"".join, _ENTITY_VALUE.findall(prolog)):
        if len(value) > LONGEST_ENTITY or _NAMED_REFERENCE.search(value):
            raise NotAFeed("the document declares XML entities that could expand without limit")
    body = _STRAY_AMPERSAND.sub(lambda match: match[1] or b"&amp;", body)
    return _REFERENCES.sub(_mend_references, body)


def _mend_references(match: re.Match[bytes]) -> bytes:
    """Some feeds write an emoji as its two UTF-16 halves, which XML forbids and feedparser raises on."""
    numbers = (int(n[1:], 16) if n[:1] == b"x" else int(n) for n in re.findall(rb"#(\w+);", match[0]))
    halves = "".join(chr(number) for number in numbers if number <= 0x10FFFF)
    text = printable(halves.encode("utf-16", "surrogatepass").decode("utf-16", "ignore"))
    return b"".join(b"&#%d;" % ord(character) for character in text)
