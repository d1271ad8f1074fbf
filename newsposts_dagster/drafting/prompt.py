"""Builds the request that drafts one story for all its channels, from the home's prompt files or the bundled one."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from newsposts_dagster.clients.model.calls import Message, closed_object
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.files import decode
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Story

PASSAGES = "source.passages"  # no channel's name can hold a dot

_FORMAT = (
    "Answer with one JSON object that has exactly these keys:\n"
    f'- "{PASSAGES}": a list of up to 5 short passages that support your posts, each copied word for word'
    " from the story and never translated"
)
_THREAD = (
    "a thread, as a list of 1 to {most} texts. Add one only for a further fact that is worth a post. Each is "
    "true when read alone, keeps its own hedges and attribution, is not numbered, and has at most {limit} {unit}. "
    "The first tells the news, and is {first}"
)
_AGAIN = (
    'This story is being shared again. "earlier_posts" has what was posted about it, with any figures on how each did. '
    "Open with a fact, figure or quotation from the story that they left out, and do not reword them. Let the figures "
    "suggest what readers cared about, but never mention them. The post must make sense to someone who missed the "
    "others, and must not present the story as new."
)
MOST_EARLIER = 20
_BUNDLED = Path(__file__).parent / "prompts"


def _read(path: Path) -> str:
    try:
        return "\n".join(decode(path.read_bytes()).splitlines()).strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise BadUsage(f"cannot read {path}: {error.strerror}") from None


@dataclass(frozen=True)
class Prompt:
    template: str
    house_style: str
    styles: Mapping[str, str]  # by channel
    article_template: str = ""  # empty where no channel takes articles
    habits: Mapping[str, str] = field(default_factory=dict)  # how posts are written there, by kind of platform

    @classmethod
    def load(cls, settings: DraftingSettings) -> Self:
        """Raises `BadUsage` for a file that cannot be read."""

        def own(name: str) -> str:
            return next((_read(each / name) for each in settings.prompt_folders if (each / name).exists()), "")

        def template(name: str) -> str:
            return own(name) or _read(_BUNDLED / name)

        styles = {name: style for name in settings.channels if (style := own(f"channels/{name}.txt"))}
        articles = any("article" in channel.takes for channel in settings.channels.values())
        kinds = {channel.text_kind for channel in settings.channels.values()}
        habits = {kind: text for kind in kinds if kind.isidentifier() and (text := template(f"platforms/{kind}.txt"))}
        article = template("article.txt") if articles else ""
        return cls(template("social.txt"), own("style.txt"), styles, article, habits)

    @property
    def version(self) -> str:
        files = json.dumps(
            [_FORMAT, self.template, self.house_style, self.styles, self.article_template, self.habits], sort_keys=True
        )
        return hashlib.sha256(files.encode()).hexdigest()[:8]

    def filled(self, template: str, format_mark: str, reply_format: str) -> str:
        """A template that leaves a part out gets it at its end: some servers never show the model the schema."""
        style = self.house_style and f"House style:\n{self.house_style}"
        for mark, part in ((format_mark, reply_format), ("$style", style)):
            before, _, after = template.partition(mark)
            template = "\n\n".join(filter(None, (before.strip(), part, after.strip())))
        return template

    def messages(self, story: Story) -> list[Message]:
        instructions = self.filled(self.template, "$channels", self._keys(story))
        instructions += story.lessons.instructions(story.post_channels)
        if story.note:
            instructions += f"\n\nThe editor asked for a new draft, with this note: {story.note}"
        material: dict[str, Any] = {"title": story.title, "text": story.text, **story.lessons.material}
        if story.earlier:
            instructions += f"\n\n{_AGAIN}"
            material["earlier_posts"] = [
                {"channel": post.channel, "text": post.text, "age": spell(now() - post.published_at), **post.engagement}
                for post in story.earlier[-MOST_EARLIER:]
            ]
        as_json = json.dumps(material, ensure_ascii=False)
        return [{"role": "system", "content": instructions}, {"role": "user", "content": as_json}]

    def _keys(self, story: Story) -> str:
        lines = [_FORMAT]
        for name, channel in story.post_channels.items():
            style = f". Style: {self.styles[name]}" if name in self.styles else ""
            directed = bool(style or self.house_style or story.note) or story.lessons.bear_on(name)
            rules, most = story.rules_for(name), story.most_posts(name)
            brief = f"the text of {rules.brief(story.link_for(name), directed)}{style}"
            if most > 1:
                brief = _THREAD.format(most=most, first=brief, limit=rules.for_reply().limit, unit=rules.unit)
            lines.append(f'- "{name}": {brief}')
            if habits := self.habits.get(channel.text_kind):
                lines.append(f"  The platform's habits: {habits}")
        return "\n".join([*lines, "", f"The form of the answer: {_outline(story)}"])


def _outline(story: Story) -> str:
    posts = {name: ["..."] if story.most_posts(name) > 1 else "..." for name in story.post_channels}
    return json.dumps({PASSAGES: ["..."]} | posts)


def reply_schema(story: Story) -> dict[str, Any]:
    """Only keywords that every provider takes. A `maxLength` would have the text cut off mid-sentence."""
    # Keys are written in this order, so the model picks its evidence before it drafts.
    texts = {"type": "array", "items": {"type": "string"}}
    posts = {name: texts if story.most_posts(name) > 1 else {"type": "string"} for name in story.post_channels}
    return closed_object({PASSAGES: texts} | posts)


def repair_request(story: Story, faults: Mapping[str, str]) -> str:
    listed = "\n".join(f'- "{name}": {fault}' for name, fault in faults.items())
    again = f"Send the whole JSON object again, fixed, in the form {_outline(story)}"
    return f"That answer cannot be used:\n{listed}\n{again}"
