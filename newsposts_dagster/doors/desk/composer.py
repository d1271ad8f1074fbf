"""The composer: a post that an editor writes from nothing."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace

from starlette.responses import Response

from newsposts_dagster.actions.compose import Composition, compose, post_channels, story_of
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line
from newsposts_dagster.doors.desk.link_cards import with_card
from newsposts_dagster.doors.desk.pages import Pages, Visit
from newsposts_dagster.doors.desk.parts_form import Parts, after_change
from newsposts_dagster.doors.desk.previews import Count, Preview, composed_preview, typed_counts
from newsposts_dagster.doors.desk.templating import field_name
from newsposts_dagster.doors.desk.wording import quoted, words
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.store.items import load_item
from newsposts_dagster.store.revisions import load_revision

pages = Pages()


@dataclass(frozen=True)
class Typed:
    """The composer's form."""

    shared: Parts
    own: Mapping[str, Parts]  # of each channel whose words differ
    link: str
    chosen: list[str]

    def composition(self, visit: Visit) -> Composition:
        return Composition(
            self.shared.text,
            self.link,
            self.shared.written_replies or (),
            self.shared.post_images(visit.db),
            one_line(self.shared.warning or "") or None,
            self.chosen,
            {name: Edit(parts.text, parts.written_replies) for name, parts in self.own.items()},
            visit.form.get("key") or None,
        )


@dataclass(frozen=True)
class Composer:
    typed: Typed
    story: Story
    previews: list[Preview]
    about_link: str | None

    def counts(self, scope: str) -> list[list[Count]]:
        own, chosen = self.typed.own, self.typed.chosen
        names = [scope] if scope else [name for name in chosen if name not in own]
        return typed_counts(own.get(scope, self.typed.shared), (p for p in self.previews if p.channel in names))


def _typed(form: Mapping[str, str], channels: Mapping[str, Channel]) -> Typed:
    blank = Parts(
        replies=None if all(each.why_no_replies for each in channels.values()) else (),
        images=None if all(each.why_no_images for each in channels.values()) else (),
        warning=None if all(each.cannot_warn for each in channels.values()) else "",
    )
    own = {name: Parts().typed_over(form, name) for name in channels if field_name("text", name) in form}
    chosen = [name for name in channels if not form or f"send:{name}" in form]
    return Typed(blank.typed_over(form, ""), own, form.get("link", ""), chosen)


def _composer(visit: Visit, *, may_fetch: bool) -> Composer:
    """Every channel has a preview, chosen or not."""
    typed, about_link = _typed(visit.form, post_channels(visit.config)), None
    composition = replace(typed.composition(visit), only=())
    try:
        story = story_of(visit.config, composition)
    except Refused as refusal:
        story, about_link = story_of(visit.config, replace(composition, link="")), words(refusal)
    if read := with_card(visit, story, may_fetch=may_fetch):
        story, about_link = read, read.page.problem and f"its page could not be read: {read.page.problem}"
    return Composer(typed, story, [composed_preview(story, composition, name) for name in story.channels], about_link)


def _show(visit: Visit, error: str | None = None, earlier: str | None = None) -> Response:
    return visit.render(
        "composer.html",
        409 if error else 200,
        composer=_composer(visit, may_fetch=visit.form.get("action") == "check"),
        key=(not earlier and visit.form.get("key")) or uuid.uuid4().hex,
        error=error,
        earlier=earlier,
    )


@pages.get("/compose")
def blank_form(visit: Visit) -> Response:
    try:
        return _show(visit)
    except Refused as refusal:
        return visit.render("notice.html", heading="Nowhere to post", detail=words(refusal), form={})


@pages.post("/compose/measure")
def measure(visit: Visit) -> Response:
    """The counts and previews of a post as it is typed. It makes no draft."""
    return visit.render("composer_measured.html", composer=_composer(visit, may_fetch="read" in visit.form))


@pages.post("/compose")
def submit(visit: Visit) -> Response:
    try:
        if "change" in visit.form:
            return _show(_after_change(visit))
        return _compose(visit) if visit.form.get("action") == "compose" else _show(visit)
    except Refused as refusal:
        return _show(visit, words(refusal))


def _after_change(visit: Visit) -> Visit:
    what, _, name = visit.form["change"].partition(":")
    channels = post_channels(visit.config)
    if what == "own-text" and name in channels:
        shared = _typed(visit.form, channels).shared
        own = Parts(shared.text, None if channels[name].why_no_replies else shared.replies)
        return replace(visit, form={**visit.form, **own.fields(name)})
    if what == "shared-text" and name in channels:
        return replace(visit, form={key: text for key, text in visit.form.items() if key != field_name("text", name)})
    return after_change(visit)


def _compose(visit: Visit) -> Response:
    composition = _typed(visit.form, post_channels(visit.config)).composition(visit)
    if not composition.only:
        raise Refused("choose at least one channel")
    item_hash, is_new = compose(*visit.acting, composition)
    item = load_item(visit.db, item_hash)
    if not is_new and not _is_stored(visit, composition, item.revision_id):
        return _show(visit, "this form has made a draft already. Send it again to make a second one", item_hash)
    if item.status != "pending_approval":
        return visit.go(f"/story/{item_hash}#composed", f"{quoted(item.title)} was sent for approval earlier.")
    return visit.go(f"/queue/{item_hash}#composed", f"{quoted(item.title)} is waiting for approval.")


def _is_stored(visit: Visit, composition: Composition, revision_id: int | None) -> bool:
    """Tells the second half of a double click from new words in an old form, which must not be lost."""
    story, stored = story_of(visit.config, composition), load_revision(visit.db, revision_id or 0).drafts
    typed = {name: composed_preview(story, composition, name).draft for name in story.channels}
    return typed.keys() == stored.keys() and not any(
        stored[name].link != new.link
        or stored[name].is_changed_by(Edit(new.text, new.replies, new.images or None, new.warning or ""))
        for name, new in typed.items()
    )
