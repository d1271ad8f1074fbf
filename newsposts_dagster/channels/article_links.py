"""Which posts link to an article of ours. It is read from the drafts, so a change of config cannot hide one."""

from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote, urlsplit

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.content.article import Article, parse_article
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.settings import invalid, suggest
from newsposts_dagster.rules.links import canonical_url, with_parameters


def same_page(link: str, other: str) -> bool:
    """Whether the links differ at most in their tracking parameters."""
    return canonical_url(link) == canonical_url(other)


def _parameters(link: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(link).query))


def slug_in(link: str) -> str:
    return _parameters(link).get("name") or unquote(urlsplit(link).path).rstrip("/").rpartition("/")[2]


def leads_to(link: str, published_at: str) -> bool:
    """WordPress's `?name=SLUG` leads to the permalink that ends with that slug. It numbers a slug that is taken."""
    return slug_in(link) == slug_in(published_at) if "name" in _parameters(link) else same_page(link, published_at)


def following(
    channels: Mapping[str, Channel], drafts: Mapping[str, Draft], texts: Mapping[str, str]
) -> dict[str, Draft]:
    """The posts whose link or link preview must change with these edits to their article. Their text is as it was."""
    moved: dict[str, Draft] = {}
    for name in texts.keys() & drafts.keys() & channels.keys():
        site = channels[name]
        if "article" not in site.takes or site.faults(texts[name]) or site.faults(drafts[name].text):
            continue
        article = parse_article(texts[name])
        old, new = site.url_of(parse_article(drafts[name].text)), site.url_of(article)
        for other, draft in drafts.items():
            if old and new and other in channels and draft.kind != "article" and same_page(draft.link, old):
                link = with_parameters(new, {k: v for k, v in _parameters(draft.link).items() if k.startswith("utm_")})
                card = draft.card and draft.card.model_copy(update=article.as_preview)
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
            needs = "a site channel that has a `url`, or a WordPress one with `format: article` and `status: publish`"
            raise invalid(f"must name {needs}", "channels", name, "link_to")
