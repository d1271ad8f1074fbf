"""A channel's `template`: where the headline drafter puts the title, the lead, the hashtags and the link."""

import re
from collections.abc import Mapping
from itertools import takewhile

import regex

DEFAULT_TEMPLATE = "$title\n\n$lead"
FIELDS = ("title", "lead", "hashtags", "link")

_FIELD = re.compile(r"\$(\$|[A-Za-z_]+)")
_OPENS = regex.compile(r"""[\p{Ps}\p{Pi}"']$""")
_CLOSES = regex.compile(r"^[^\w\s\p{Ps}]+")
_MARKS_AT_END = regex.compile(r"[^\w\s]*$")


def fields_in(template: str) -> list[str]:
    return [name for name in _FIELD.findall(template) if name != "$"]


def checked_template(template: str) -> str:
    names = fields_in(template)
    if unknown := [name for name in names if name not in FIELDS]:
        known = ", ".join(f"${name}" for name in FIELDS)
        raise ValueError(f"has no field ${unknown[0]}; use {known}, and $$ for a dollar sign")
    if twice := [name for name in FIELDS if names.count(name) > 1]:
        raise ValueError(f"has ${twice[0]} twice")
    if "title" not in names and "lead" not in names:
        raise ValueError("needs $title or $lead")
    if re.search(r"[^\s(]\$link|\$link[^\s).,]", template):
        raise ValueError("needs a space or a new line on each side of $link, or the link would break")
    return template


def _completed(template: str) -> str:
    """Hashtags and a link that the template does not place go at its end."""
    names = fields_in(template)
    if "link" not in names:
        template += " $link"
    if "hashtags" in names:
        return template
    return re.sub(r"(?<=\$title)(?= \$link$)|(?<=\$lead)(?= \$link$)|$", " $hashtags", template, count=1)


def _closing(opening: str, between: str) -> str:
    """The start of the text between two fields that belongs to the first, which `opening` came before."""
    if found := re.match(r"[^\n]*\S(?=\s*\n)|[^\w\s]+(?=\s)", between):
        return found[0]
    twins = _MARKS_AT_END.findall(opening)[0].translate(str.maketrans("„‚»", "“‘«"))
    closers = takewhile(lambda mark: mark in twins or regex.match(r"[\p{Pe}\p{Pf}]", mark), between)
    return "".join(closers)[: len(twins) or None]


def lay_out(template: str, values: Mapping[str, str]) -> str:
    """An empty field takes along the text that introduces it, such as a dash or "Read more:"."""
    text, opening, before, dropped = "", "", "", ""
    for at, part in enumerate(_FIELD.split(_completed(template.strip().replace("\\n", "\n")))):
        if at % 2 == 0:
            before += _CLOSES.sub("", part) if _OPENS.search(dropped) else part
            dropped = ""
        elif part == "$":
            before += "$"
        elif values[part]:
            opening = before if text else re.sub(r"^[\s:|,.–—-]+", "", before)
            text, before = text + opening + values[part], ""
        elif text:
            own = _closing(opening, before)
            is_last = not before[len(own) :].strip() and part in ("hashtags", "link") and "\n" not in before
            kept = before.rstrip() if is_last else own.rstrip(":,")
            text, before, dropped = text + kept, "", before[len(own) :]
        else:  # nothing is written yet, so it introduces the post
            before, dropped = _OPENS.sub("", before), before
    return (text + before).strip()
