"""How long a post may be, and what else its text must keep to.

Each platform's class gives its `limit`, and counts with its `length`. A channel's `max_length` lowers the limit, and
can raise it where `limit_varies`. These same rules brief the model, and check its reply, an edit and each send.
"""

import itertools
import re
from typing import Self

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.kinds import channel_class
from newsposts_dagster.content.article import LONGEST_ARTICLE, article_faults
from newsposts_dagster.content.draft import Draft, StoredRules
from newsposts_dagster.core.text import UNPRINTABLE
from newsposts_dagster.rules.links import links_to

_HASHTAG = re.compile(r"(?<!\S)#(\w*[^\W\d]\w*)")


class TextRules(StoredRules):
    @classmethod
    def of(cls, channel: Channel) -> Self:
        """As the channel is set up now."""
        platform = channel_class(channel.text_kind)
        article = "article" in channel.takes
        limit = channel.max_length or (LONGEST_ARTICLE if article else platform.limit)
        return cls(
            kind=channel.text_kind,
            limit=limit if platform.limit_varies else min(limit, platform.limit),
            article=article,
            include_link=channel.include_link,
            tone=channel.tone,
            language=channel.language,
            hashtags=tuple(channel.hashtags) if isinstance(channel.hashtags, list) else (),
            max_hashtags=channel.hashtags if isinstance(channel.hashtags, int) else None,
        )

    @classmethod
    def of_draft(cls, draft: Draft) -> Self:
        """As they were when the draft was made."""
        return cls(**dict(draft.rules))

    @property
    def platform(self) -> type[Channel]:
        return channel_class(self.kind)

    @property
    def unit(self) -> str:
        return self.platform.unit

    def length(self, text: str) -> int:
        return self.platform.length(text)

    def finish(self, body: str, link: str) -> str:
        """The whole post: the drafter's words, then the channel's hashtags and the link."""
        used = {tag.casefold() for tag in _HASHTAG.findall(body)}
        tags = [f"#{tag}" for tag in self.hashtags if tag.casefold() not in used]
        return " ".join([body, *tags, *([link] if self.include_link and link else [])])

    def without_spare_hashtags(self, words: str) -> str:
        """For a source's own words: each hashtag past the limit loses its #."""
        if (most := self.max_hashtags) is None:
            return words
        seen = itertools.count()
        return _HASHTAG.sub(lambda tag: tag[0] if next(seen) < most else tag[1], words)

    def text_problems(self, text: str) -> list[str]:
        problems = article_faults(text) if self.article else self.platform.faults(text)
        if not text.strip():
            problems.append("the text is empty")
        if (length := self.length(text)) > self.limit:
            problems.append(f"too long: {length} {self.unit}, and the limit is {self.limit}")
        if found := UNPRINTABLE.search(text.replace("\r\n", "\n")):
            problems.append(f"holds the invalid character U+{ord(found[0]):04X}")
        if self.max_hashtags is not None and (tags := len(_HASHTAG.findall(text))) > self.max_hashtags:
            problems.append(f"has {tags} hashtags, and the limit is {self.max_hashtags}")
        return problems

    def link_problems(self, text: str, link: str) -> list[str]:
        """A clip, or an article that a person wrote, has no source link to lack."""
        return [f"lacks the source link {link}"] if self.include_link and link and not links_to(text, link) else []

    def problems(self, text: str, link: str) -> list[str]:
        """Every reason to refuse this as the whole post."""
        return self.text_problems(text) + self.link_problems(text, link)

    def brief(self, link: str) -> str:
        """These rules in words, for a model that writes only the body."""
        room = self.limit - self.length(self.finish("", link))
        parts = [f"a {self.kind} post of at most {room} {self.unit}"]
        parts.append(f"in the language {self.language}" if self.language else "in the story's own language")
        parts.append(f"with at most {self.max_hashtags} hashtags" if self.max_hashtags else "with no hashtags")
        return ", ".join(parts) + (f". Tone: {self.tone}" if self.tone else "")
