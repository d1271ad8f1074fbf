"""An article's Markdown as HTML, or as Markdown again, with nothing in it that a site would run.

Both are written afresh from the parsed text. Site generators differ in what they take for HTML, a shortcode or
code, so no character that starts one is passed on as it came.
"""

import functools
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import quote

from newsposts_dagster.core.text import one_line

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

# Hugo reads shortcodes before it reads backslashes, so these become entities.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "{": "&#123;", "}": "&#125;"})
_MARKS = re.compile(r"[\\`*_\[\]#|~$]|!$")
_STARTS_A_BLOCK = re.compile(r"^(?:[-+=:]|i(?=mport\b)|e(?=xport\b))|^(\d+)([.)])", re.MULTILINE)
# Between the two characters that start a tag, a template's code, a link or an entity.
_MARKUP_STARTS = re.compile(r"(?<=<)(?=[A-Za-z/!?%])|(?<=\{)(?=[{%#:.])|(?<=\])(?=[(\[:])|(?<=&)(?=#|\w+;)")
_QUOTE = re.compile("[\"']")
WORD_JOINER = "\u2060"
_PLAIN_CODE = re.compile(r"[^`<{}\n]+")


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class WebLinksOnly(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return url.lower().startswith(("http://", "https://"))

    # The lead image is the only one whose licence is known, and a code block cannot be escaped.
    return WebLinksOnly("commonmark", {"html": False}).disable(["image", "code", "fence"])


def literal(text: str) -> str:
    """Markdown that reads as this text, within a line."""
    return _MARKS.sub(r"\\\g<0>", text.replace("\n", " ")).translate(_ENTITIES)


def inert(text: str) -> str:
    """Text that looks the same, and stays text whether a theme escapes it, prints it raw or reads it as Markdown.

    Entities would show as such wherever a theme does escape. So an invisible character breaks up whatever would
    start markup, and any `name=` that a quotation mark could turn into an attribute. Ordinary text is unchanged.
    """
    text = _MARKUP_STARTS.sub(WORD_JOINER, text)
    quoted = found.start() if (found := _QUOTE.search(text)) else len(text)
    return text[:quoted] + text[quoted:].replace("=", f"{WORD_JOINER}=")


def inert_url(url: str) -> str:
    """The same address, without a character that could end an attribute or a Markdown link."""
    return quote(url, safe="%/:@!$&*+,;=?#~")


def link(words: str, url: str) -> str:
    """`words` is Markdown already."""
    return f"[{words}]({inert_url(url).replace('&', '&amp;')})"


def _inline(node: "SyntaxTreeNode") -> str:
    inner = "".join(map(_inline, node.children))
    match node.type:
        case "em" | "strong":
            mark = "*" if node.type == "em" else "**"
            return f"{mark}{inner}{mark}"
        case "link":
            return link(inner, str(node.attrs["href"]))
        case "code_inline" if _PLAIN_CODE.fullmatch(node.content):
            return f"`{node.content}`"
        case "softbreak" | "hardbreak":
            return " "
    return inner if node.children else literal(node.content)


def _opening(match: re.Match[str]) -> str:
    """MDX runs a paragraph that starts with `import` or `export`."""
    return f"{match[1]}\\{match[2]}" if match[1] else f"&#{ord(match[0])};"


def _hang(first: str, rest: str, text: str) -> str:
    return "\n".join(((rest if at else first) + line).rstrip() for at, line in enumerate(text.split("\n")))


def _blocks(nodes: Iterable["SyntaxTreeNode"]) -> str:
    return "\n\n".join(map(_block, nodes))


def _block(node: "SyntaxTreeNode") -> str:
    match node.type:
        case "blockquote":
            return _hang("> ", "> ", _blocks(node.children))
        case "bullet_list":
            return "\n".join(_hang("- ", "  ", _blocks(item.children)) for item in node.children)
        case "ordered_list":
            numbered = enumerate(node.children, int(node.attrs.get("start", 1)))
            return "\n".join(_hang(f"{n}. ", " " * len(f"{n}. "), _blocks(item.children)) for n, item in numbered)
        case "hr":
            return "***"
    words = "".join(map(_inline, node.children)).strip()
    if node.type == "heading":  # the page's own heading is the headline
        return f"{'#' * max(2, int(node.tag[1]))} {words}"
    return _STARTS_A_BLOCK.sub(_opening, words)


def parsed(markdown: str) -> list["SyntaxTreeNode"]:
    """The blocks that a reader will get."""
    from markdown_it.tree import SyntaxTreeNode

    return SyntaxTreeNode(_parser().parse(markdown)).children


def safe_markdown(markdown: str) -> str:
    return _blocks(parsed(markdown))


def without_shortcodes(html: str) -> str:
    """Square brackets would run WordPress's shortcodes."""
    return html.replace("[", "&#091;").replace("]", "&#093;")


def safe_html(markdown: str) -> str:
    return without_shortcodes(_parser().render(safe_markdown(markdown)).strip())


def plain_line(text: str) -> str:
    return literal(one_line(text))
