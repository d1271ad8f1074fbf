"""Writes a story's article, before its posts, which may link to it. It stores nothing."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.content.article import Article, Citation, is_fit_tag, parse_article
from newsposts_dagster.content.draft import HEADLINE, HUMAN, Draft
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line, printable, shorten
from newsposts_dagster.drafting.articles import prompt
from newsposts_dagster.drafting.articles.existing_titles import ExistingTitles, slug_of
from newsposts_dagster.drafting.articles.lead_image import lead_image, plain_preview
from newsposts_dagster.drafting.headline import lead_sentence
from newsposts_dagster.drafting.link_previews import read_story
from newsposts_dagster.drafting.model_drafter import Writer
from newsposts_dagster.drafting.model_replies import Declined, Task, ask_for_drafts, passages_of, strings
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import ArticlePlan, Drafted, PreparedPreview, Story
from newsposts_dagster.rules.links import find_links
from newsposts_dagster.rules.links_and_mentions import find_links_and_mentions

LONGEST_HEADLINE = 200

_ESCAPED = re.compile(r"&#?\w+;|\\[.:/@-]")  # Markdown would show what the checks for links and facts had not read


def write_articles(settings: DraftingSettings, writer: Writer | None, drafted: Drafted) -> None:
    """Each of the story's article channels ends up in `drafted.drafts`, or in `drafted.no_article`."""
    story = drafted.story
    plan = story.article_plan or ArticlePlan({name: ExistingTitles() for name in story.article_channels})  # a preview
    kept = {name: draft for name, draft in plan.previous.items() if draft.drafter == HUMAN}
    reasons = dict.fromkeys(kept, "a person wrote it; edit it, or submit the file again")
    written, queries, declined = dict[str, Draft](), dict[str, str](), list[str]()
    if writer and (names := [name for name in story.article_channels if name not in kept]):
        story = replace(story, others=[read_story(settings, other) for other in plan.others])
        drafted.prompt_version, sharing = writer.prompt.version, defaultdict(list)
        for name in names:
            rules = TextRules.of(story.channels[name])
            sharing[prompt.instructions(writer.prompt, name, rules, settings.articles.words)].append(name)
        for instructions, group in sharing.items():
            task = _task(story, plan, instructions, group, queries)
            result = ask_for_drafts(writer.model, writer.verifier, task, drafted.replies)
            written, reasons = written | result.drafts, reasons | result.reasons
            declined += result.reasons if result.declined else []

    previews, lead = dict(story.previews), cache(lambda article, query: lead_image(settings, article, query, story))
    for name in story.article_channels:
        previous, reason = plan.previous.get(name), reasons.get(name)
        try:
            if previous and reason:
                notes = [f"the article was not revised: {reason}"]
                drafted.drafts[name] = _remade(story, name, previous, previous.text, notes)
                previews |= {name: PreparedPreview(previous.card)} if previous.card else {}
                continue
            if name in declined:
                raise Refused(reason)
            draft = written.get(name) or _headline_article(story, name, reason)
            drafted.drafts[name] = _reserve_title(story, plan, name, draft)
        except Refused as error:
            drafted.no_article[name] = str(error)
            continue
        if story.article_plan:  # not for a preview: a stock library counts each photo that is fetched as used
            article = parse_article(drafted.drafts[name].text)
            previews[name] = lead(article, queries.get(article.headline, ""))
    drafted.story = replace(story, previews=previews, others=story.others if drafted.drafts else ())


def _task(story: Story, plan: ArticlePlan, instructions: str, names: list[str], queries: dict[str, str]) -> Task:
    titles = [
        title for name in names for title in plan.existing[name].not_to_repeat(story.title, _own_slug(plan, name))
    ]
    revised = next(filter(None, map(partial(_previous, plan), names)), None)
    messages = prompt.messages(instructions, story, list(dict.fromkeys(titles)), revised)

    def draft_from(answer: dict[str, Any], model: str, name: str) -> Draft:
        article = _article_from(answer, story, TextRules.of(story.channels[name]))
        queries[article.headline] = _field(answer, "photo")
        return _draft(story, name, article.text, drafter=model, passages=passages_of(answer))

    return Task("article", names, story.source_text, messages, prompt.SCHEMA, prompt.repair_request, draft_from, room=2)


def _previous(plan: ArticlePlan, name: str) -> Article | None:
    return parse_article(plan.previous[name].text) if name in plan.previous else None


def _own_slug(plan: ArticlePlan, name: str) -> str | None:
    return previous.slug if (previous := _previous(plan, name)) else None


def _field(answer: dict[str, Any], key: str) -> str:
    return printable(text).strip() if isinstance(text := answer.get(key), str) else ""


def _article_from(answer: dict[str, Any], story: Story, rules: TextRules) -> Article:
    headline, standfirst, body = (_field(answer, key) for key in ("headline", "standfirst", "body"))
    if (why := _field(answer, "decline")) and not (headline and body):  # some models write "no" there, and go on
        raise Declined(why)
    headline = one_line(headline).removeprefix("# ")
    body = body.removeprefix(f"# {headline}\n").strip()
    parts = {"headline": headline, "standfirst": standfirst, "body": body}
    faults = [f'"{key}" is missing' for key, text in parts.items() if not any(map(str.isalnum, text))]
    faults += [f'"{key}" holds a URL, and sources are added afterwards' for key in parts if find_links(parts[key])]
    if escaped := _ESCAPED.search(body):
        faults.append(f'"body" holds the escape {escaped[0]}; write the character itself')
    if len(headline) > LONGEST_HEADLINE:
        faults.append('"headline" is too long')
    numbers = [str(number) for number in given] if isinstance(given := answer.get("sources"), list) else []
    reports = {str(number): report for number, report in enumerate(story.reports, 1)}
    if not numbers or not reports.keys() >= set(numbers):
        faults.append(f'"sources" must list the reports that you used, by their numbers, from 1 to {len(reports)}')
    if faults:
        raise Refused("; ".join(faults))
    cited = [
        report for number, report in reports.items() if number in numbers or (rules.include_link and number == "1")
    ]
    slug = slug_of(_field(answer, "slug")) or slug_of(headline)
    return Article(headline, one_line(standfirst), body, slug, _tags(answer.get("tags"), rules), _citations(cited))


def _tags(given: object, rules: TextRules) -> tuple[str, ...]:
    """Grounding does not read tags, so none may be a link or a mention."""
    tags = (tag.strip(" #") for written in strings(given) for tag in written.split(","))
    plain = [tag for tag in tags if tag and is_fit_tag(tag) and not any(find_links_and_mentions(tag, ""))]
    most = prompt.MOST_TAGS if rules.max_hashtags is None else rules.max_hashtags
    return tuple({tag.casefold(): tag for tag in (*plain[:most], *rules.hashtags)}.values())


def _citations(reports: Sequence[Story]) -> tuple[Citation, ...]:
    return tuple(dict.fromkeys(Citation(report.outlet, report.link) for report in reports))


def _draft(story: Story, name: str, text: str, **about: Any) -> Draft:
    return make_draft(story.channels[name], text, link=story.link, source_text=story.source_text, **about)


def _remade(story: Story, name: str, draft: Draft, text: str, notes: Sequence[str]) -> Draft:
    edit_of = draft if draft.edited else None
    made = _draft(story, name, text, drafter=draft.drafter, edit_of=edit_of, passages=draft.passages, notes=notes)
    return made.with_check_of(draft)


def _headline_article(story: Story, name: str, reason: str | None) -> Draft:
    """The article that needs no model. It quotes one sentence of the source at most."""
    if not story.title:
        raise Refused("the story has no headline")
    texts = (story.summary, story.page.description, story.text)
    leads = (lead_sentence(story.title, text) for text in texts)
    whole = (text for text in texts[:2] if not find_links(text))
    lead = next(filter(None, (*leads, *whole)), story.title)
    tags, slug = _tags([], TextRules.of(story.channels[name])), slug_of(story.title) or story.item_hash[:8]
    article = Article(one_line(story.title), shorten(one_line(lead), 400), "", slug, tags, _citations([story]))
    return _draft(story, name, article.text, drafter=HEADLINE, notes=[f"headline draft: {reason}"] if reason else [])


def _reserve_title(story: Story, plan: ArticlePlan, name: str, draft: Draft) -> Draft:
    """Check that the headline and slug are new, and reserve them against the run's other stories."""
    existing, article, own = plan.existing[name], parse_article(draft.text), _own_slug(plan, name)
    notes = [existing.problem] if existing.problem else []
    with existing.lock:
        if repeated := existing.repeated(article.headline, own):
            if not plan.may_resemble:
                raise Refused(f'its headline would repeat "{repeated}"')
            notes.append(f'the headline is like "{repeated}"')
        slug = existing.free_slug(article.slug, own)
        existing.add(slug, article.headline)
    if slug != article.slug:
        notes.append(f'the slug "{article.slug}" is taken, so this one is numbered')
    return _remade(story, name, draft, replace(article, slug=slug).text, [*draft.notes, *notes]) if notes else draft


def link_posts(settings: DraftingSettings, drafted: Drafted) -> None:
    """Point each `link_to` channel, and its link preview, at the article. Without one it links to the source."""
    story = drafted.story
    links, previews, articles = {}, dict(story.previews), {**story.approved_articles, **drafted.drafts}
    for name, channel in story.post_channels.items():
        if channel.link_to is None or (draft := articles.get(channel.link_to)) is None:
            continue
        article = parse_article(draft.text)
        if url := settings.channels[channel.link_to].url_of(article):
            links[name] = url
            if name in previews and not previews[name].attached:
                lead = previews.get(channel.link_to) or PreparedPreview(draft.card or plain_preview(article))
                previews[name] = PreparedPreview(lead.card.model_copy(update=article.as_preview), lead.image)
                if lead.card.hotlink:
                    note = "the link preview has no image, since the article's photo may not be copied"
                    previews[name] = PreparedPreview(plain_preview(article), notes=(note,))
    drafted.story = replace(story, links=links, previews=previews)
