"""Which posts link to an article of ours. It is read from the drafts, so a change of config cannot hide one."""

from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from newsposts_dagster.channels.article import Article, parse_article
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.core.settings import invalid, suggest
from newsposts_dagster.rules.links import canonical_url

if TYPE_CHECKING:
    from newsposts_dagster.channels.draft import Draft


def same_page(link: str, other: str) -> bool:
    """Campaign tags aside."""
    return canonical_url(link.partition("?")[0]) == canonical_url(other.partition("?")[0])


def names_slug(link: str, article_text: str) -> bool:
    return unquote(urlsplit(link).path).rstrip("/").rpartition("/")[2] == parse_article(article_text).slug


def following(
    channels: Mapping[str, Channel], drafts: Mapping[str, "Draft"], texts: Mapping[str, str]
) -> dict[str, "Draft"]:
    """The posts whose link or link card must change with these edits to their article. Their text is as it was."""
    moved: dict[str, Draft] = {}
    for name in texts.keys() & drafts.keys() & channels.keys():
        site = channels[name]
        if "article" not in site.takes or site.faults(texts[name]) or site.faults(drafts[name].text):
            continue
        article = parse_article(texts[name])
        old, new = site.url_of(parse_article(drafts[name].text)), site.url_of(article)
        for other, draft in drafts.items():
            if old and new and other in channels and not draft.rules.article and same_page(draft.link, old):
                link = new + "".join(draft.link.partition("?")[1:])
                card = draft.card and draft.card.model_copy(update=article.on_a_card)
                moved[other] = draft.model_copy(update={"link": link, "card": card})
    return {name: draft for name, draft in moved.items() if draft != drafts[name]}


def require_addresses(channels: Mapping[str, Channel]) -> None:
    """For the config: each `link_to` must lead to articles whose address is known when they are drafted."""
    for name, channel in channels.items():
        if (target := channel.link_to) is None:
            continue
        if target not in channels:
            raise invalid(f"is not a channel; {suggest(target, channels)}", "channels", name, "link_to")
        if "post" not in channel.takes:
            raise invalid("only a channel of short posts can link to an article", "channels", name, "link_to")
        if not channels[target].url_of(Article("", "", "", "slug")):
            raise invalid("must name a site channel that has a `url`", "channels", name, "link_to")
