"""How long a post may be, and what else its text must keep to.

Each platform's class gives its `limit`, and counts with its `length`. A channel's `max_length` lowers the limit, and
can raise it where `limit_varies`. These same rules brief the model, and check its reply, an edit and each send.
"""

import re
from collections.abc import Sequence
from typing import Self

from pydantic import Field

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.kinds import channel_class
from newsposts_dagster.channels.mentions import silenced
from newsposts_dagster.content.article import LONGEST_ARTICLE, article_faults
from newsposts_dagster.content.draft import Draft, StoredRules
from newsposts_dagster.core.text import UNPRINTABLE, without_spare_signs
from newsposts_dagster.rules.links import find_links, links_to
from newsposts_dagster.rules.post_layout import DEFAULT_TEMPLATE, fields_in, lay_out

SHORTENED_LINK = 60  # characters: room for the host, and the start of the path

_HASHTAG = re.compile(r"(?<!\S)#(\w*[^\W\d]\w*)")
_LINK_MARK = "\0"  # stands for the link while the words around it are changed


class TextRules(StoredRules):
    has_card: bool = Field(True, exclude=True)  # an outbox takes another kind's rules, but not its link preview
    has_images: bool = Field(False, exclude=True)  # they take the link preview's place

    @classmethod
    def of(cls, channel: Channel, has_images: bool = False) -> Self:
        """As the channel is set up now, for a post with or without attached images."""
        platform = channel_class(channel.text_kind)
        article = "article" in channel.takes
        limit = channel.max_length or (LONGEST_ARTICLE if article else platform.limit)
        limit = limit if platform.limit_varies else min(limit, platform.limit)
        return cls(
            kind=channel.text_kind,
            limit=min(limit, platform.limit_with_images or limit) if has_images else limit,
            reply_limit=min(limit, platform.reply_limit or limit),
            article=article,
            include_link=channel.include_link,
            link_in="text" if has_images and channel.link_place == "card" else channel.link_place,
            has_images=has_images,
            has_card=channel.card_holds_link,
            tone=channel.tone,
            language=channel.language,
            hashtags=tuple(channel.hashtags) if isinstance(channel.hashtags, list) else (),
            max_hashtags=channel.hashtags if isinstance(channel.hashtags, int) else None,
        )

    @classmethod
    def of_draft(cls, draft: Draft) -> Self:
        """As they were when the draft was made."""
        has_card = bool(draft.card) or draft.link_is_only_in_card
        return cls(**dict(draft.rules), has_card=has_card, has_images=bool(draft.images))

    def for_reply(self) -> Self:
        return self.model_copy(update={"limit": self.reply_limit or self.limit})

    @property
    def platform(self) -> type[Channel]:
        return channel_class(self.kind)

    @property
    def unit(self) -> str:
        return self.platform.unit

    def length(self, text: str) -> int:
        """Where a person pastes the text into the platform's app, that app shortens a link that would crowd it."""
        if self.platform.card_holds_link and not self.has_card:
            for start, end in reversed(find_links(text)):
                if self.crowds_out_words(text[start:end]):
                    text = text[: start + SHORTENED_LINK] + text[end:]
        return self.platform.length(text)

    def crowds_out_words(self, link: str) -> bool:
        return self.platform.card_holds_link and self.platform.length(link) > self.platform.limit / 2

    def fits(self, text: str) -> bool:
        return not self._length_problems(text)

    def writes_link(self, link: str) -> bool:
        """Whether the text holds the link. One that would take half of the post goes in the card, if there is one."""
        is_in_card = self.has_card and not self.has_images and self.crowds_out_words(link)
        return bool(self.include_link and link) and self.link_in == "text" and not is_in_card

    def with_link_reply(self, text: str, replies: Sequence[str], link: str) -> list[str]:
        """The replies, with the link if it belongs there: at the end of the first, or alone if that has no room."""
        if self.link_in != "reply" or not self.link_problems(text, link, replies):
            return list(replies)
        if replies and self.for_reply().fits(first := f"{replies[0]} {link}"):
            return [first, *replies[1:]]
        return [link, *replies]

    def finish(self, body: str, link: str) -> str:
        """The whole post: the drafter's words, then the channel's hashtags and the link."""
        return " ".join([body, *self._missing_hashtags(body), *([link] if self.writes_link(link) else [])])

    def laid_out(self, template: str | None, title: str, lead: str, link: str) -> str:
        """The whole post, from a source's own words. Any rule that they break, other than length, is cured."""
        template = template or DEFAULT_TEMPLATE
        if "title" not in fields_in(template):
            title, lead = "", lead or title
        values = {"title": title, "lead": lead, "hashtags": "", "link": _LINK_MARK if self.writes_link(link) else ""}
        tags = self._missing_hashtags(lay_out(template, values))
        text = lay_out(template, values | {"hashtags": " ".join(tags)})
        if self.max_hashtags is not None:
            text = without_spare_signs(text, _HASHTAG, self.max_hashtags)
        return silenced(self.platform, self.platform.cured(text)).replace(_LINK_MARK, link)

    def _missing_hashtags(self, text: str) -> list[str]:
        used = {tag.casefold() for tag in _HASHTAG.findall(text)}
        return [f"#{tag}" for tag in self.hashtags if tag.casefold() not in used]

    def _length_problems(self, text: str) -> list[str]:
        size = len(text.encode(errors="replace"))
        measures = (size, "bytes", self.platform.most_bytes), (self.length(text), self.unit, self.limit)
        return [
            f"too long: {has} {unit}, and the limit is {most}" for has, unit, most in measures if most and has > most
        ]

    def text_problems(self, text: str) -> list[str]:
        problems = article_faults(text) if self.article else self.platform.faults(text)
        if not text.strip():
            problems.append("the text is empty")
        problems += self._length_problems(text)
        if found := UNPRINTABLE.search(text.replace("\r\n", "\n")):
            problems.append(f"holds the invalid character U+{ord(found[0]):04X}")
        if self.max_hashtags is not None and (tags := len(_HASHTAG.findall(text))) > self.max_hashtags:
            problems.append(f"has {tags} hashtags, and the limit is {self.max_hashtags}")
        return problems

    def link_problems(self, text: str, link: str, replies: Sequence[str] = ()) -> list[str]:
        """Any part of a thread may hold it. A clip, or an article that a person wrote, has no source link to lack."""
        is_needed = self.writes_link(link) or (self.link_in == "reply" and self.include_link and link)
        is_there = any(links_to(part, link) for part in (text, *replies))
        return [f"lacks the source link {link}"] if is_needed and not is_there else []

    def thread_problems(self, text: str, replies: Sequence[str], warning: str | None) -> list[str]:
        """A content warning is repeated on each part, and counts towards its length."""
        problems = []
        for number, part in enumerate((text, *replies)):
            rules = self.for_reply() if number else self
            found = rules.text_problems(part)
            if warning and not found:
                found = [f"with the warning it is {each}" for each in rules._length_problems(f"{warning}{part}")]
            problems += [f"reply {number}: {problem}" if number else problem for problem in found]
        return problems

    def problems(self, text: str, link: str, replies: Sequence[str] = (), warning: str | None = None) -> list[str]:
        """Every reason to refuse this as the whole post."""
        return self.thread_problems(text, replies, warning) + self.link_problems(text, link, replies)

    def brief(self, link: str, directed: bool = False) -> str:
        """These rules in words, for a model that writes only the body. `directed`: editors give it directions too."""
        room = self.limit - self.length(self.finish("", link))
        parts = [f"a {self.kind} post of at most {room} {self.unit}"]
        parts.append(f"in the language {self.language}" if self.language else "in the story's own language")
        if self.max_hashtags is None and directed:
            parts.append("with a hashtag only where the editors' style, rules, note or examples call for one")
        else:
            parts.append(f"with at most {self.max_hashtags} hashtags" if self.max_hashtags else "with no hashtags")
        return ", ".join(parts) + (f". Tone: {self.tone}" if self.tone else "")
