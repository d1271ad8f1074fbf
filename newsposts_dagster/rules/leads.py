"""Chooses a post's lead from an entry's blocks. A missing lead is better than a broken one.

Nothing here knows a phrase of any language: captions, bylines and footers are told by their markup, their shape, their
links, and by recurring in the source's other entries.
"""

import functools
import html
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice, pairwise
from urllib.parse import urlsplit

import regex

from newsposts_dagster.core.text import shorten
from newsposts_dagster.rules.links import absolute, canonical_url
from newsposts_dagster.rules.links_and_mentions import find_links_and_mentions
from newsposts_dagster.rules.sentences import UNSPACED, Stop, ends_with_stop, is_closed, may_be_cut, stops
from newsposts_dagster.rules.text_blocks import Block, blocks_of

LONGEST_LEAD = 500  # characters
LONGEST_LINE = 2000  # characters that are searched for sentences
LONGEST_CAPTION = 120  # characters
LONGEST_BYLINE = 10  # words
SHORTEST_STANDFIRST = 4  # words
LONGEST_NAME = 5  # words of a byline, in a script that has no capitals to tell it by
SHORTEST_LEAD = 3  # words; a shorter sentence takes the next along
SHORTEST_PASSAGE = 5  # words
COMMON_WORD = 3  # times that it is in lower case nearby
STEM = 5  # letters
RECURRING = 2  # other entries that hold the same sentence

_WORD = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+(?:['’]\w+)?")
_IS_UNSPACED = regex.compile(f"[{UNSPACED}]")
# Tags, Markdown, shortcodes, a template's fields and a misread character.
_NOT_PROSE = regex.compile(r"</?\w[^<>]*>|\*\*|`|\]\(|^[#>]+ |[-=_]{4}|\[/\w+\]|\[\w+ \w+=|[{}\ufffd]|&#?\w+;")
# Fields or paragraphs that the CMS has already run together.
_RUN_TOGETHER = regex.compile(r"\p{Ll}{3}[.!?]\p{Lu}\p{Ll}| [|•] |(?:: .*){3}|^\S+> ")
_CAPITAL_WITHIN = regex.compile(r"(?<=[\p{L}\d] )\p{Lu}\p{Ll}+(?= \p{Ll})")
_REMARK = regex.compile(r" \((?P<word>\p{L}\p{Ll}+)\)|, (?P<word>\p{L}\p{Ll}+)(?=\))")
_BARE_QUOTATION = regex.compile(r'^["“„«「][^"“”„«»「」]*["”“»」]\W?$')  # nobody is said to have said it
_OMISSION = regex.compile(r"\.\.|…|\. \. ")
_CREDIT = regex.compile(r"\W*(?:©|\w+(?: \w+){,2} ?[:：] ?(?!\p{Ll}+\W)\S+(?: \S+){0,5}$)")
_BRACKETED_LABEL = regex.compile(r"^[\[【]\w+[\]】]|[(\[（]\w+ ?[:：][^()]*[)\]）]$")  # "【写真】", "(Image: Getty)"
_NUMBERED_LABEL = regex.compile(r"\d.*[:：]$")  # "13 min:"
_ARROW = regex.compile(r"[^«‹]{,40}[»›→>]")
_BYLINE = regex.compile(r"\w+(?: \p{Ll}{1,3})? \p{Lu}[\w.'’-]* \p{Lu}[\w'’-]+(?:$|\s*[,|/(–—-]| \p{Ll}{1,3} \p{Lu})")
_ENDS_WITH_NAME = regex.compile(r" \p{Lu}[\w.'’-]* \p{Lu}[\w'’-]+(?:(?:,| \p{Ll}{1,3}) \p{Lu}\w+| \(.*\))?$")
_AGENCY = regex.compile(r"[\p{L}.] ?[/／] ?\p{L}")  # "Jane Doe/AP"
_BRACKETED = regex.compile(r"[(\[（【].*[)\]）】]")


@dataclass(frozen=True)
class Surroundings:
    """What is known of an entry, beside its text."""

    title: str = ""
    link: str = ""
    author: str = ""
    feed_title: str = ""
    other_summaries: Sequence[str] = ()

    @functools.cached_property
    def vocabulary(self) -> Counter[str]:
        return _vocabulary(self.other_summaries)

    def recurs(self, passage: str) -> bool:
        return sum(passage in other for other in self.other_summaries) >= RECURRING

    def is_own_site(self, href: str) -> bool:
        hosts = {urlsplit(canonical_url(url)).hostname for url in (absolute(href, self.link), self.link) if url}
        return len(hosts) < 2

    def is_own_page(self, href: str) -> bool:
        url = absolute(href, self.link)
        return bool(url and self.link) and canonical_url(url or "") == canonical_url(self.link)


@dataclass(frozen=True)
class Paragraph:
    """Of the story itself, without what a CMS has added to it."""

    text: str
    ends: tuple[int, ...]  # of its whole sentences

    @property
    def beginnings(self) -> list[str]:
        return [self.text[:end] for end in self.ends]


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def _vocabulary(texts: Sequence[str]) -> Counter[str]:
    return Counter(regex.findall(r"\b\w++(?!\.)", " ".join(text[:LONGEST_LINE] for text in texts)))


def _size(some: Sequence[str]) -> float:
    """In words. One of Chinese or Japanese has about two characters."""
    return sum(0.5 if _IS_UNSPACED.match(word) else 1 for word in some)


def _letters(markup: str) -> str:
    return regex.sub(r"\W+", "", html.unescape(regex.sub(r"<[^<>]*>", "", markup)))


def _has_link(text: str, title: str = "") -> bool:
    """An address or a mention that the title has not: it could take the story's card, or notify a stranger."""
    links, mentions = find_links_and_mentions(text, "")
    return any(text[start:end] not in title for start, end in links + mentions)


def repeats(title: str, lead: str) -> bool:
    """The lead has a passage of the title, or every word of it, or adds next to nothing."""
    said, new = words(title.casefold()), words(lead.casefold())
    shared = SequenceMatcher(None, said, new, autojunk=False).find_longest_match()
    restates = (shared.size == len(said) > 1 and shared.b == 0) or (_size(said) > 3 and set(said) <= set(new))
    has_title = sum(word in new for word in said) >= 0.8 * len(said)
    adds_little = sum(word not in said for word in new) <= len(new) * (0.4 if has_title else 0.25)
    return (
        restates
        or adds_little
        or _rewords(said, new)
        or _size(said[shared.a : shared.a + shared.size]) >= SHORTEST_PASSAGE
    )


def _rewords(title: Sequence[str], lead: Sequence[str]) -> bool:
    """Most of a long title is in the lead, in any order or inflection, and makes up much of it."""
    shared = {word[:STEM] for word in title} & {word[:STEM] for word in lead}

    def share(some: Sequence[str]) -> float:
        return sum(len(word) for word in some if word[:STEM] in shared) / sum(map(len, some))

    return _size(title) > SHORTEST_PASSAGE and _size(list(shared)) > 3 and share(title) > 0.55 and share(lead) > 0.36


def paragraphs_of(description: str, content: str, around: Surroundings) -> list[Paragraph]:
    """The story's first paragraphs: the publisher's own summary, or the full text if that is only an excerpt of it."""
    is_excerpt = bool(content) and _letters(description)[:60] in _letters(content)[:1000]
    is_written = bool(content) and len(description) <= LONGEST_CAPTION  # by hand, so it needs no stop to be whole
    found = [] if is_excerpt else list(islice(_paragraphs(description, around, is_written), 10))
    if is_written:  # and is meant to be read whole
        found = [Paragraph(each.text, each.ends[-1:]) for each in found]
    return found if lead_of(around.title, found) or not content else list(islice(_paragraphs(content, around), 10))


def lead_of(title: str, paragraphs: Sequence[Paragraph]) -> str:
    """The first sentence of the first paragraph, since no other can stand alone. Empty if it is not fit to post."""
    beginnings = paragraphs[0].beginnings if paragraphs else []
    lead = next((each for each in beginnings if _size(words(each)) >= SHORTEST_LEAD), "")
    if not lead or len(lead) > LONGEST_LEAD or words(lead)[0].islower():
        return ""
    if lead != paragraphs[0].text and lead.endswith(("?", "？", "؟")):  # its answer would be missing
        return ""
    is_broken = any(fault.search(lead) for fault in (_NOT_PROSE, _OMISSION, _RUN_TOGETHER, _BARE_QUOTATION))
    return "" if is_broken or _has_link(lead, title) or repeats(title, lead) else lead


def _paragraphs(markup: str, around: Surroundings, is_uncut: bool = False) -> Iterator[Paragraph]:
    blocks = blocks_of(markup)
    vocabulary = around.vocabulary + _vocabulary([block.text for block in blocks])
    lines = [(block, line) for block in blocks for line in _lines(block) if block.role != "furniture"]
    breaks_are_meant = "<br" in markup.lower() or "&lt;br" in markup.lower()
    for at, (block, line) in enumerate(lines):
        if block.role in ("quote", "code"):  # what follows speaks of it
            yield Paragraph(line, ())
        if block.role != "paragraph":
            continue
        if _is_furniture(line, block, around):
            cites = any(link.text in line and not around.is_own_site(link.href) for link in block.links)
            if cites and around.title and at + 1 < len(lines):  # what follows speaks of that other page
                yield Paragraph(line, ())
            continue
        later = ((each, text) for each, text in lines[at + 1 :] if not _is_furniture(text, each, around))
        following, next_line = next(later, (None, ""))
        if around.title and (_is_caption(line, block, next_line) or (following and _is_label(line, block, around))):
            continue
        if _NUMBERED_LABEL.search(block.bold_start):  # one update of a live blog, or one point of several
            yield Paragraph(line, ())
            continue
        if following and following.role == "code" and around.title and not any(stops(line)):  # it speaks of the code
            yield Paragraph(line, ())
            continue
        # A feed cuts its text only at the end, and plain text may be wrapped anywhere.
        is_whole = (is_uncut or following is not None) and not any(link.text in line for link in block.links)
        last = words(line)[-1]
        if (following and following.role == "quote") or (
            len(last) < 4 and last.islower() and vocabulary[last] >= COMMON_WORD
        ):
            is_whole = False  # "… writes", "Support for"
        if following is block:
            is_whole &= breaks_are_meant and line == block.lines[0] and line[-1].isalpha() and _has_sentence(next_line)
        if paragraph := _paragraph(line, block, around, vocabulary, is_whole):
            is_last = not following or _is_addition(next_line, following, around)
            if is_last and not is_uncut and may_be_cut(paragraph.text, vocabulary):
                paragraph = Paragraph(paragraph.text, tuple(end for end in paragraph.ends if end < len(paragraph.text)))
            yield paragraph


def _has_sentence(line: str) -> bool:
    return ends_with_stop(line) or any(stop > Stop.DOUBTFUL for _, stop in stops(line))


def _lines(block: Block) -> list[str]:
    """Those that only go on with a sentence are joined."""
    lines: list[str] = []
    for line in block.lines:
        if lines and not ends_with_stop(lines[-1]) and (line[0].islower() or lines[-1].endswith(",")):
            lines[-1] += f" {line}"
        else:
            lines.append(line)
    return [shorten(line, LONGEST_LINE) for line in lines]


def _is_furniture(line: str, block: Block, around: Surroundings) -> bool:
    is_short = len(line) <= LONGEST_CAPTION
    linked = sum(len(link.text) for link in block.links if link.text in line)
    return (
        not words(line)
        or words(line.casefold()) == words(around.title.casefold())
        or (is_short and not any(stops(line)) and (linked > 0.6 * len(line) or _is_addition(line, block, around)))
    )


def _last_piece(line: str, least: Stop = Stop.DOUBTFUL) -> str:
    return line[max((end for end, stop in stops(line) if stop >= least), default=0) :].strip()


def _is_credit(piece: str) -> bool:
    """Names with a slash between them, such as a photographer's and an agency's."""
    said = words(piece)
    ordinary = sum(word.islower() for word in said)
    most = 0 if ends_with_stop(piece) else len(said) / 3
    is_cased = piece.lower() != piece.upper()
    return bool(_AGENCY.search(piece)) and _size(said) <= LONGEST_BYLINE and ordinary <= most and (is_cased or most > 0)


def _is_caption(line: str, block: Block, next_line: str) -> bool:
    """It ends with a credit. Under an image, it is enough to be centred, or to have a few loose words at its end."""
    if _is_credit(_last_piece(line)) or _is_credit(_last_piece(line, Stop.LIKELY)):
        return True
    if not (block.below_image and next_line and line == block.lines[0]):
        return False
    tail = _last_piece(line, Stop.LIKELY)
    is_loose = tail != line and _is_few_words(tail) and not any(link.text in tail for link in block.links)
    return (
        block.centred
        or is_loose
        or _is_credit(next_line)
        or (next_line in block.lines[:-1] and _is_few_words(next_line))
    )


def _is_few_words(piece: str) -> bool:
    """They are no sentence, and do not break off or lead on to one."""
    is_open = piece.endswith(":") or _OMISSION.search(piece)
    return 0 < _size(words(piece)) <= LONGEST_BYLINE and not (is_open or ends_with_stop(piece))


def _is_label(line: str, block: Block, around: Surroundings) -> bool:
    """A caption, a byline, a date, a greeting or a note that stands before the story."""
    said = words(line)
    last_piece = _last_piece(line)
    if block.aside or (block.beside_image and _size(said) <= LONGEST_BYLINE and line == block.lines[0]):
        return True
    is_note = block.bold_start.endswith(":") or (_BRACKETED_LABEL.search(line) and not ends_with_stop(line))
    if is_note and len(line) <= LONGEST_CAPTION:
        return True
    if _CREDIT.match(last_piece) and (last_piece != line or not ends_with_stop(line)):
        return True
    if _size(said) > LONGEST_BYLINE:
        return False
    has_capitals = line.lower() != line.upper()
    only_names = has_capitals and not any(word.islower() for word in said[1:])
    if ends_with_stop(line):
        return only_names
    has_date = sum(map(str.isdecimal, said)) > 1
    names = (*around.author.split(", "), around.feed_title)
    is_signed = any(name and name.casefold() in line.casefold() for name in names)
    is_signed |= line == block.lines[-1] and bool(_ENDS_WITH_NAME.search(line))  # a wrapped line may end anywhere
    shortest = SHORTEST_STANDFIRST if has_capitals else LONGEST_NAME + 1
    is_too_short = _size(said) < shortest and not line.endswith(":")
    return only_names or has_date or is_signed or is_too_short or bool(_BYLINE.match(line))


def _is_addition(piece: str, block: Block, around: Surroundings) -> bool:
    """A CMS wrote it: it is a link, links to the story, quotes its title, or is in other entries too."""
    own = (link for link in block.links if link.text in piece)
    if any(len(link.text) > 0.9 * len(piece) or around.is_own_page(link.href) for link in own):
        return True
    names_feed = bool(around.feed_title) and around.feed_title in piece
    if around.title and around.title in piece[1:] and (names_feed or _size(words(around.title)) > 2):
        return True
    recurs = len(words(piece)) > 2 and around.recurs(piece)
    return recurs or bool(_BRACKETED.fullmatch(piece) or _ARROW.fullmatch(piece))


def _paragraph(
    line: str, block: Block, around: Surroundings, vocabulary: Counter[str], is_whole: bool
) -> Paragraph | None:
    line = _REMARK.sub(lambda remark: "" if around.recurs(f"{remark['word']})") else remark[0], line)  # "(pictured)"
    found = dict(stops(line, vocabulary))
    edges = [0, *(end for end, stop in found.items() if stop > Stop.DOUBTFUL), len(line)]
    pieces = list(pairwise(edges))
    for start, end in pieces:
        if _is_addition(line[start:end].strip(), block, around):
            if not start:
                return None if len(pieces) == 1 or len(line) <= LONGEST_CAPTION else Paragraph(line, ())
            line = line[:start]
            break
    ends = [end for end, stop in found.items() if stop is Stop.SURE and end < len(line)]
    is_standfirst = is_whole and (line[-1].isalnum() or regex.match(r"[\p{M}\p{Pe}\p{Pf}%\"']", line[-1]))
    if is_closed(line) and (ends_with_stop(line) or is_standfirst):
        ends.append(len(line))
    seam = _seam(line, block, vocabulary)
    return Paragraph(line, tuple(end for end in ends if end <= seam))


def _seam(line: str, block: Block, vocabulary: Counter[str]) -> int:
    """Where a heading runs into the text with no stop between them, or else the line's end."""
    bold = block.bold_start
    if (
        bold
        and not (ends_with_stop(bold) or bold[-1] in ":,–—-")
        and line.startswith(bold)
        and line[len(bold) :].lstrip()[:1].isupper()
    ):
        return len(bold)
    for word in _CAPITAL_WITHIN.finditer(line):
        if vocabulary[word[0].lower()] >= max(COMMON_WORD, vocabulary[word[0]]):
            return word.start()
    return len(line)


def whole_text(markup: str) -> str:
    """All of a short text that is nothing but lines of words, such as a quotation. Empty for any other."""
    blocks = blocks_of(markup)
    text = "\n\n".join("\n".join(block.lines) for block in blocks)
    is_plain = all(block.role == "paragraph" and not block.links for block in blocks)
    is_cut = bool(regex.search(r"(?:\.\.|…)\]?$", text))
    is_fit = len(text) <= LONGEST_LEAD and not (is_cut or _NOT_PROSE.search(text) or _has_link(text))
    return text if is_plain and is_fit else ""
