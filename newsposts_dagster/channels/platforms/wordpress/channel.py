"""WordPress. A private draft's id is committed first, and only that id is ever published, so a repeat is safe."""

import hashlib
import html
import logging
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, timedelta
from typing import Annotated, Any, Literal
from urllib.parse import quote
from weakref import WeakKeyDictionary

from pydantic import Field

from newsposts_dagster.channels.base import Delivery, Session, Takes
from newsposts_dagster.channels.outcomes import Blocked, LivePost, LookUp, NotWritten, Outcome, Posted, Unknown
from newsposts_dagster.channels.platforms.wordpress.api import Api, Json, blocked_by, code_of, refusal_of, saved
from newsposts_dagster.channels.platforms.wordpress.article import article, keyed_slug, reads_as, text_digest
from newsposts_dagster.channels.toolkit.labels import Labelled
from newsposts_dagster.channels.toolkit.responses import describe
from newsposts_dagster.channels.toolkit.timeline_search import earliest
from newsposts_dagster.clients.http.wire import NoReply, Wire, WireError
from newsposts_dagster.content.article import Article
from newsposts_dagster.content.article_markup import inert
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.images import load_image
from newsposts_dagster.content.provenance import Wording, provenance_of
from newsposts_dagster.core.clock import now, parse_time
from newsposts_dagster.core.settings import Name, Secret, ServiceUrl
from newsposts_dagster.core.text import explain

log = logging.getLogger(__name__)

EVERY_STATUS = "publish,future,draft,pending,private,trash"  # `any` leaves out the trash
RELEASED = ("publish", "future")  # a site whose clock is behind ours schedules the post for that moment

_signed_in: WeakKeyDictionary[Wire, Api] = WeakKeyDictionary()  # a wire serves one channel for one pass


class WordPress(Labelled):
    url: ServiceUrl = Field(description="The site's address.")
    user: Name = Field(description="The login name.")
    password: Secret = Field(description="An application password of that user.")
    status: Literal["draft", "publish"] = Field("draft", description="`draft` leaves publishing to the site's editors.")
    format: Literal["post", "article"] = Field("post", description="A short post, or an article as a site takes.")
    author: int | None = Field(None, ge=1, description="The id of the user to credit. Default: the one who signs in.")
    category: Annotated[int, Field(ge=1)] | Name | None = Field(
        None, union_mode="left_to_right", description="An existing category's name or id. Default: the site's."
    )

    limit = 5000
    limit_varies = True
    shows_card = True
    largest_image = 1_000_000  # nginx refuses larger requests unless told otherwise
    after_lost_reply = "the article is read by its id, and published again if it is still a draft"
    repeat_rule = "WordPress takes the same text again, under another slug"
    cannot_correct = None
    cannot_retract = None
    cannot_read = None

    @property
    def text_kind(self) -> str:
        return "site" if self.format == "article" else self.kind

    @property
    def takes(self) -> Takes:  # type: ignore[override]
        return frozenset({self.format})

    @property
    def needs_link_preview(self) -> bool:
        """It gives the post its own title and image, so it is needed even without the link."""
        return True

    @property
    def destination(self) -> str:
        return f"wordpress {self.url.lower()}"

    @property
    def audience(self) -> str:
        return "public" if self.status == "publish" else "private draft"

    def url_of(self, article: Article) -> str | None:
        """WordPress redirects it to the permalink, whatever form the site gives those."""
        public = self.format == "article" and self.status == "publish"
        return f"{self.url}/?name={quote(article.slug)}" if public else None

    def identify(self, session: Session) -> str:
        """The login name, since a site can start or stop hiding its users' ids."""
        self._api(session)
        return self.user.casefold()

    def prepare(self, session: Session, post: Delivery) -> dict[str, Any]:
        handle = post.handle
        if "id" not in handle:
            filing = self._filing(session)
            draft = self._find_draft(session, post) or self._create_draft(session, post, filing)
            handle = self._handle(session, post, draft, filing)
        if self.status == "publish":
            handle = handle | {"public": True}
        if "media" not in handle:
            try:
                if media := self._upload(session, post.draft):
                    handle = handle | {"media": media}
            except (Blocked, WireError) as error:
                log.warning("Could not upload a featured image to %s: %s", session.name, explain(error))
        return handle

    def send(self, session: Session, post: Delivery) -> Outcome:
        try:
            found = self._unchanged(session, post, post.handle["id"], unsent=True)
            tags = self._api(session).tag_ids(session.wire, _tags(post.draft))
        except Blocked as blocked:
            return blocked.outcome
        except WireError as error:
            return NotWritten(f"could not get the draft ready: {error}", "retry")
        fields: Json = {"tags": tags} if tags else {}
        if "media" in post.handle:
            fields["featured_media"] = post.handle["media"]
        lacks_image = "media" in post.handle and not found.get("featured_media")
        if (written := post.draft.article) and found.get("slug") != written.slug:
            fields["slug"] = written.slug  # the id is stored, so the keyed slug has done its work
        if self._is_delivered(session, post, found) and not lacks_image and "slug" not in fields:
            return self._posted(session, post, found)
        fields |= self._fields(session, post) | post.handle["filing"]
        if self.status == "publish":
            date = (post.first_sent_at or now()).astimezone(UTC)
            fields |= {"status": "publish", "date_gmt": f"{date:%Y-%m-%dT%H:%M:%S}"}
        response = self._api(session).request(session.wire, "POST", f"posts/{post.handle['id']}", fields)
        if not (updated := saved(response)):
            return refusal_of(response) or Unknown(describe(response))
        if not self._is_delivered(session, post, updated := fields | updated):
            return Unknown(f"the site saved post {updated['id']} with another status or text")
        return self._posted(session, post, updated, _wrong_date(post, updated) if "date_gmt" in fields else None)

    def look_up(self, session: Session, post: Delivery) -> LookUp:
        handle: Json = {}
        if "id" not in post.handle:  # it may have been sent by a copy of the database, or since the backup
            if not (earlier := self._find_draft(session, post, or_alike=True)):
                return LookUp.safe_to_repeat()
            handle = self._handle(session, post, earlier, self._filing(session))
            post = replace(post, handle=handle)
        try:
            found = self._unchanged(session, post, post.handle["id"], unsent=True)
        except Blocked as blocked:
            if blocked.outcome.then != "fail":
                raise
            return LookUp(conflict=blocked.outcome.reason, own_conflict=True)
        unnamed = post.draft.kind == "article" and found.get("slug", "").startswith(keyed_slug(post))
        if self._is_delivered(session, post, found) and not unnamed:  # its slug and tags come with the send
            return LookUp((replace(self._posted(session, post, found), handle=handle),))
        return LookUp.safe_to_repeat()  # the id guards for ever

    def read(self, session: Session, post: Delivery, post_id: str) -> LivePost | None:
        api = self._api(session)
        if (found := api.post(session.wire, post_id)) is None:
            return None
        comments = api.request(session.wire, "GET", "comments", post=post_id, per_page=1).headers.get("x-wp-total", "")
        as_approved = self._is_delivered(session, post, found) and not _misfiled(post, found)
        return LivePost(as_approved, {"replies": int(comments)} if comments.isdecimal() else {})

    def correct(self, session: Session, post: Delivery, post_id: str, corrected: Draft) -> None:
        fields: Json = self._fields(session, post, corrected)
        wanted = text_digest(fields)
        found = self._unchanged(session, post, post_id, also=wanted)
        if _tags(corrected) != _tags(post.draft):
            fields["tags"] = self._api(session).tag_ids(session.wire, _tags(corrected))
        elif text_digest(found) == wanted:
            return
        if text_digest(fields | self._api(session).update(session.wire, post_id, fields)) != wanted:
            raise Blocked.for_good(f"the site altered the corrected text of post {post_id}")

    def retract(self, session: Session, post: Delivery, post_id: str) -> None:
        api = self._api(session)
        if api.post(session.wire, post_id) is None:
            return
        response = api.request(session.wire, "DELETE", f"posts/{post_id}")
        if code_of(response) in ("rest_trash_not_supported", "rest_cannot_delete", "rest_user_cannot_delete_post"):
            raise Blocked.for_good(f"the site will not move post {post_id} to the trash ({describe(response)})")
        if not response.is_success and response.status_code != 410:
            raise blocked_by(response)

    def complete(self, session: Session, post: Delivery, post_id: str) -> None:
        found = self._unchanged(session, post, post_id)
        if not found.get("featured_media") and (media := self._upload(session, post.draft)):
            updated = self._api(session).update(session.wire, post_id, {"featured_media": media})
            if updated.get("featured_media", media) != media:
                raise Blocked.for_good(f"the site did not keep the featured image of post {post_id}")
        if self._is_public(post) and (problem := _wrong_date(post, found)):
            raise Blocked.for_good(f"post {post_id} lacks {problem}")

    def warnings(self, session: Session) -> list[str]:
        needs = {"edit_posts": "nothing can be sent", "upload_files": "posts will have no featured image"}
        if self.status == "publish":
            needs["publish_posts"] = "nothing can be published"
        user = self._api(session).user
        if self._filing(session).get("author") != user.get("id"):
            needs["edit_others_posts"] = "it cannot credit another author"
        if (able := user.get("capabilities")) is None:
            return []
        return [f"the user lacks {name}, so {effect}" for name, effect in needs.items() if not able.get(name)]

    def _api(self, session: Session) -> Api:
        if session.wire not in _signed_in:
            _signed_in[session.wire] = Api.sign_in(session.wire, self.url, self.user, self.password.get_secret_value())
        return _signed_in[session.wire]

    def _fields(self, session: Session, post: Delivery, corrected: Draft | None = None) -> Json:
        provenance = provenance_of(session.db, post.key, corrected.text if corrected else None)
        labels = Wording(**post.handle["labels"]) if "labels" in post.handle else self.wording
        return article(corrected or post.draft, provenance, labels)

    def _filing(self, session: Session) -> Json:
        """The author and category to set."""
        api = self._api(session)
        filing: Json = {"author": author} if (author := self.author or api.user.get("id")) else {}
        if self.category is None:
            return filing
        query = (
            {"include": self.category}
            if isinstance(self.category, int)
            else {"search": html.escape(self.category, False)}
        )
        for category in api.find(session.wire, "categories", per_page=100, **query):
            if str(self.category).casefold() in (str(category["id"]), html.unescape(category["name"]).casefold()):
                return filing | {"categories": [category["id"]]}
        raise Blocked(NotWritten(f'the site has no category "{self.category}"; create it there', "hold"))

    def _handle(self, session: Session, post: Delivery, draft: Json, filing: Json) -> Json:
        return {
            "id": draft["id"],
            "modified": draft.get("modified_gmt"),
            "filing": ({"author": draft["author"]} if "author" in draft else {}) | filing,
            "labels": self.wording.model_dump(),
            "wording": text_digest(self._fields(session, post)),
            **({"public": True} if self.status == "publish" else {}),
        }

    def _find_draft(self, session: Session, post: Delivery, *, or_alike: bool = False) -> Json | None:
        """The draft of an earlier try, whatever has become of it: `send` judges that.

        An article that was delivered has its own slug, and is known by its words. `or_alike` also takes a recent one
        with only the same headline, since it may have been corrected, trashed, or approved by another editor.
        """
        keyed, written = keyed_slug(post), post.draft.article
        stems = [keyed, *([written.slug] if written else [])]
        slugs = ",".join(stem + ending for stem in stems for ending in ("", "-2", "-3", "__trashed"))

        def is_ours(found: Json) -> bool:
            if found.get("slug", keyed).startswith(keyed):
                return True
            fields = self._fields(session, post)
            if found.get("status") != "trash" and reads_as(found, fields):
                return True
            recent = (parse_time(found.get("modified_gmt")) or now()) >= earliest(post)
            return or_alike and recent and reads_as({"title": found.get("title")}, {"title": fields["title"]})

        listed = self._api(session).find(session.wire, "posts", slug=slugs, status=EVERY_STATUS, context="edit")
        ours = filter(is_ours, listed)
        return min(ours, key=lambda draft: (draft.get("status") not in RELEASED, draft["id"]), default=None)

    def _create_draft(self, session: Session, post: Delivery, filing: Json) -> Json:
        fields = {"status": "draft", "slug": keyed_slug(post), **self._fields(session, post), **filing}
        try:
            response = self._api(session).request(session.wire, "POST", "posts", fields)
        except NoReply as error:
            reason = str(error)
        else:
            if draft := saved(response):
                return draft
            if refusal := refusal_of(response):
                raise Blocked(refusal)
            reason = describe(response)
        with suppress(Blocked, WireError):
            if draft := self._find_draft(session, post):
                return draft
        # It may yet land. Where the draft is the delivery itself, a second one would be a duplicate.
        landed = now() + self.settle + (self.timeout if self.status == "draft" else timedelta(0))
        raise Blocked(NotWritten(f"the draft was not confirmed: {reason}", "retry", landed))

    def _upload(self, session: Session, draft: Draft) -> int | None:
        """The id of the post's image in the media library. Its slug finds it again, so a retry adds no copy."""
        if not (draft.card and (image := load_image(session.db, draft.card.upload))):
            return None
        api = self._api(session)
        slug = "image-" + hashlib.sha256(image.content + draft.card.alt.encode()).hexdigest()[:16]
        with suppress(Blocked):
            for media in api.find(session.wire, "media", slug=slug):
                if media.get("slug") == slug:
                    return int(media["id"])
        name = slug + image.extension
        headers = {"Content-Type": image.media_type, "Content-Disposition": f'attachment; filename="{name}"'}
        response = api.request(
            session.wire, "POST", "media", image.content, headers, slug=slug, alt_text=inert(draft.card.alt)
        )
        if uploaded := saved(response):
            return int(uploaded["id"])
        if response.status_code in (403, 413, 415):  # about this image alone, so the channel is not held
            raise Blocked.for_good(f"the site refused the image ({describe(response)})")
        raise blocked_by(response)

    def _unchanged(
        self, session: Session, post: Delivery, post_id: int | str, *, unsent: bool = False, also: str | None = None
    ) -> Json:
        """The post, provided that nobody else has touched it. `also` is another wording that counts as ours."""
        if (found := self._api(session).post(session.wire, post_id)) is None:
            raise Blocked.for_good(f"post {post_id} was deleted on the site, and is not created again")
        changed, status = _misfiled(post, found), found.get("status")
        other = post.handle["wording"] if unsent else also
        if text_digest(found) != other and not reads_as(found, self._fields(session, post)):
            changed.append("title or text")
        if self._is_public(post) and status not in RELEASED:
            # A draft that was saved since we made it may have been live, and taken back.
            untouched = post.handle.get("modified") in (None, found.get("modified_gmt"))
            if not (unsent and status == "draft" and (untouched or changed)):
                changed.append(f"status ({status}, saved by someone else)")
        if changed:
            raise Blocked.for_good(
                f"post {post_id} differs on the site in its {' and '.join(changed)}, and is left alone"
            )
        return found

    def _is_public(self, post: Delivery) -> bool:
        """A draft that was delivered before `status` became `publish` is still rightly a draft."""
        return self.status == "publish" and "public" in post.handle

    def _is_delivered(self, session: Session, post: Delivery, found: Json) -> bool:
        released = not self._is_public(post) or found.get("status") in RELEASED
        return released and reads_as(found, self._fields(session, post))

    def _posted(self, session: Session, post: Delivery, found: Json, lacks: str | None = None) -> Posted:
        card = post.draft.card
        if card and not found.get("featured_media") and load_image(session.db, card.upload):
            lacks = "its featured image"
        return Posted(str(found["id"]), found.get("link"), incomplete=lacks)


def _tags(draft: Draft) -> tuple[str, ...]:
    return written.tags if (written := draft.article) else ()


def _misfiled(post: Delivery, found: Json) -> list[str]:
    filing = post.handle.get("filing", {})
    stored = filing | found
    wrong = ["author"] if "author" in filing and stored["author"] != filing["author"] else []
    return wrong if set(filing.get("categories", ())) <= set(stored.get("categories", ())) else [*wrong, "category"]


def _wrong_date(post: Delivery, found: Json) -> str | None:
    date = parse_time(found.get("date_gmt"))
    if date and post.first_sent_at and abs(date - post.first_sent_at) > timedelta(minutes=1):
        return f"the date on which it was sent (the site has {date:%Y-%m-%d %H:%M} UTC)"
    return None
