"""Words in quotation marks must stand in the source, in that order."""

import re
from collections.abc import Iterator

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.words import Prose

_QUOTE = re.compile(
    r"""(?<!\d)"[^"\n]+"|“[^“”\n]+[”"]|„[^„“”\n]+[“”"]|«[^«»\n]+»|»[^«»\n]+«|「[^「」\n]+」|『[^『』\n]+』"""
    r"""|(?<![\w'’])['‘](?=[^\W\d])(?:[^'‘’\n]|(?<=\w)['’](?=\w))+(?<!\s)['’](?!\w)"""
)
_OMISSION = re.compile(r"…|\.\.\.|\[[^\]]*\]")


def _stands_in(quote: str, source: Prose) -> bool:
    at = 0
    for part in map(Prose, _OMISSION.split(quote)):
        if part.words:
            if (at := source.phrase.find(part.phrase, at)) < 0:
                return False
            at += len(part.phrase) - 1
    return True


def check_quotes(draft: Prose, source: Prose) -> Iterator[Finding]:
    for match in _QUOTE.finditer(draft.text):
        if not _stands_in(quote := match[0][1:-1], source):
            yield Finding(f'the quote "{quote.strip(" ,")}" is not in the source', *match.span())
