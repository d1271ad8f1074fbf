"""Carries out a click, a submitted dialog or a slash command. Nothing here calls Slack, so it all precedes the ack."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from newsposts_dagster.actions.edit_and_approve import BadTexts, edit_and_approve
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.clients.slack.api import escape
from newsposts_dagster.clients.slack.blocks import Block
from newsposts_dagster.core.clock import LONGEST_DURATION, now, spell
from newsposts_dagster.core.database import Store, scalar
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.signin import LINK_LIFETIME, signin_link
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.doors.slack import dialogs
from newsposts_dagster.doors.slack.commands import HELP, obey, parse
from newsposts_dagster.doors.slack.inbox import thread_mark
from newsposts_dagster.doors.slack.reactions import verdicts_in
from newsposts_dagster.doors.slack.requests import Controls, Door, Settlement
from newsposts_dagster.doors.slack.typed_text import from_dialog
from newsposts_dagster.review.slack.evidence import STUCK, evidence, load_post
from newsposts_dagster.review.slack.notes import in_slack_words, queue_note
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster.store.revisions import load_revision

Payload = dict[str, Any]

DIALOGS = {
    "edit": dialogs.edit_dialog,
    "schedule": dialogs.schedule_dialog,
    "redraft": dialogs.redraft_dialog,
    "reject_why": dialogs.reject_dialog,
}
FOREIGN = "this message is from another installation of newsposts, or from after its last backup"


@dataclass(frozen=True)
class Answer:
    ack: Payload | None = None
    dialog: Block | None = None
    whisper: str | None = None  # for the member's eyes only
    later: Callable[[], "Answer"] | None = None  # too slow to precede the ack


class _BadField(Refused):
    def __init__(self, field: str, why: str) -> None:
        super().__init__(why)
        self.field = field


def refusal_of(payload: Payload, why: object) -> Answer:
    """A dialog stays open, so nothing that was typed is lost."""
    said = f"Not done: {in_slack_words(why)}"
    if payload.get("type") == "view_submission":
        first = next(block["block_id"] for block in payload["view"]["blocks"] if block["type"] == "input")
        return _errors({why.field: str(why)} if isinstance(why, _BadField) else {first: said})
    return Answer({"text": escape(said)}) if "command" in payload else Answer(whisper=said)


def _errors(fields: dict[str, str]) -> Answer:
    return Answer({"response_action": "errors", "errors": {name: shorten(why, 300) for name, why in fields.items()}})


@dataclass(frozen=True)
class Interaction:
    door: Door
    controls: Controls
    store: Store
    channel: str  # the review channel
    payload: Payload

    def carry_out(self) -> Answer:
        try:
            if "command" in self.payload:
                return self._slash()
            if self.payload["type"] == "block_actions":
                return self._click()
            return self._submission() if self.payload["type"] == "view_submission" else Answer()
        except Refused as refusal:
            return refusal_of(self.payload, refusal)

    def _card(self, handle: str, action: str) -> Any:
        number, marker, *_ = [*handle.split(), ""]
        query = "SELECT * FROM reviews WHERE revision_id = %s AND marker::text = %s"
        return self._known(self.door.db.execute(query, [int(number), marker]).fetchone(), action)

    def _post(self, post_id: str, item_hash: str) -> Any:
        post = load_post(self.door.db, int(post_id))
        return self._known(post if post and post.item_hash == item_hash else None, "resolve")

    def _known(self, row: Any, action: str) -> Any:
        if row is None:
            with self.door.checked(action):
                raise Refused(FOREIGN)
        return row

    def _click(self) -> Answer:
        door, [clicked] = self.door, self.payload["actions"]
        (action, _, detail), value = clicked["action_id"].partition(" "), clicked["value"]
        if action == "reopen":
            known = scalar(door.db, "SELECT item_hash FROM items WHERE item_hash = %s", [value])
            return Answer(whisper=door.reopen(self._known(known, action)))
        if action == "settle":
            post = self._post(*value.split())
            with door.checked("resolve", post.item_hash):
                if post.state not in STUCK:
                    raise Refused(f"this post needs no settling: it is {post.state}")
            return Answer(dialog=dialogs.settle_dialog(post, evidence(door.db, door.settings, post)))
        card = self._card(value, action)
        if action in DIALOGS:
            with door.on(card, action.removesuffix("_why")) as access:
                access.require_open(card.revision_id)
                if action in ("edit", "schedule") and (objection := self._objection()):
                    raise Refused(objection)
            return Answer(dialog=DIALOGS[action](load_reviews(door.db, [card.revision_id])[0], value))
        if action in ("approve", "post_now"):
            door.approve(
                card,
                self._objection(),
                send_at=now() if action == "post_now" else None,
                source_seen=_source_seen(value),
            )
        elif action == "reject":
            door.reject(card)
        elif action == "held":
            queue_note(door.db, card.card_channel, card.card_ts, door.settle_change(card, detail, _source_seen(value)))
        elif action == "stop":
            queue_note(door.db, card.card_channel, card.card_ts, door.stop(card))
        return Answer()

    def _objection(self) -> str | None:
        """What the sensor has yet to act on, and a click must not overtake: a ❌, or a reply that may be an edit."""
        message = self.payload.get("message") or {}
        for editor in self.door.settings.editors:
            if ("rejected", editor.slack) in verdicts_in(message):
                return f"{editor.name} has put ❌ on this card, which rejects it"
        query = "SELECT read_at FROM slack_threads WHERE channel = %s AND ts = %s"
        if (mark := thread_mark(message)) and mark != scalar(self.door.db, query, [self.channel, message["ts"]]):
            return "a reply in this card's thread has not been read yet; try again in a few seconds"
        return None

    def _submission(self) -> Answer:
        door, view = self.door, self.payload["view"]
        name, given = view["callback_id"], dialogs.answers(view)
        if name == "settle":
            return self._settle(given, *view["private_metadata"].split())
        card, note = self._card(view["private_metadata"], name), one_line(given.get("note") or "") or None
        seen = _source_seen(view["private_metadata"])
        if name == "edit":
            return self._edit(card, given, seen)
        if name == "schedule":
            with door.checked(name, card.item_hash):
                time = _chosen_time(given, required=True)
            door.approve(card, send_at=time, source_seen=seen)
        elif name == "redraft":
            door.redraft(card, note)
        elif name == "reject":
            door.reject(card, note)
        return Answer()

    def _edit(self, card: Any, given: dict[str, Any], seen: int | None) -> Answer:
        door = self.door
        drafts = load_revision(door.db, card.revision_id).drafts
        fields = {name: f"text {number}" for number, name in enumerate(drafts)}
        only = [name for number, name in enumerate(drafts) if not given.get(f"skip {number}")]
        boxes = {name: dialogs.text_boxes(number, draft) for number, (name, draft) in enumerate(drafts.items())}
        texts = {
            name: "\n\n".join(filter(None, (from_dialog(given[f] or "", was) for f, was in boxes[name].items())))
            for name in only
            if fields[name] in given
        }
        verified = [option["value"] for option in given.get("verified") or ()]
        try:
            with door.approving(card, "edit and approve"):
                if not only:
                    raise _BadField("skip 0", "Every channel is skipped. To post nowhere, reject the story.")
                where = (door.db, door.settings, door.actor, card.item_hash, card.revision_id)
                edit_and_approve(
                    *where, texts, only=only, send_at=_chosen_time(given), verified=verified, source_seen=seen
                )
        except BadTexts as bad:
            return _errors({fields[name]: why for name, why in bad.problems.items()})
        return Answer()

    def _settle(self, given: dict[str, Any], post_id: str, item_hash: str, seen_at: str) -> Answer:
        door, post, platform_id = self.door, self._post(post_id, item_hash), one_line(given.get("id") or "")
        with door.checked("resolve", item_hash):
            if (given["how"] == "posted") != bool(platform_id):
                raise _BadField("id", "Give the id if the post is live, and leave this empty if it is not.")
        how: Settlement = Posted(platform_id) if platform_id else "resend" if given["how"] == "resend" else "drop"
        door.settle(self.controls, item_hash, post.channel, how, datetime.fromisoformat(seen_at), warned=True)
        return Answer()

    def _slash(self) -> Answer:
        """The channel is told too, since a slash command leaves no trace there."""
        text = (self.payload.get("text") or "").strip() or "help"
        if text.lower() == "signin":
            return self._sign_in()
        if (command := parse(text, now(), in_thread=False)) is None:
            raise Refused(f"that is not a command.\n{HELP}")

        def run() -> str:
            said = obey(self.door, self.controls, command)
            if command.verb not in ("help", "status"):
                queue_note(self.door.db, self.channel, None, said)
            return said

        def later() -> Answer:
            try:
                run()
            except Refused as refusal:
                return Answer(whisper=f"Not done: {in_slack_words(refusal)}")
            return Answer()

        if command.verb == "submit" and self.door.is_editor:
            return Answer({"text": "Reading that link. The answer follows in the review channel."}, later=later)
        return Answer({"text": escape(in_slack_words(run()))})

    def _sign_in(self) -> Answer:
        """The answer to a slash command is seen by its author alone, so no typed message can ask for this."""
        door = self.door
        with door.checked("signin") as editor:
            if not door.settings.public_url:
                raise Refused("the desk has no address that others can reach; set public_url in newsposts.yaml")
        link = signin_link(self.store, door.db, door.settings.public_url, editor)
        said = f"{link}\nFor {spell(LINK_LIFETIME)}, whoever opens it can decide as {editor}."
        return Answer({"response_type": "ephemeral", "text": escape(said)})


def _source_seen(handle: str) -> int | None:
    """The change at the source that was on the member's own screen."""
    return next(map(int, handle.split()[2:]), None)


def _chosen_time(given: dict[str, Any], *, required: bool = False) -> datetime | None:
    if not (seconds := given.get("time")) and not required:
        return None
    if not seconds or not (now() - timedelta(minutes=5)).timestamp() < seconds < (now() + LONGEST_DURATION).timestamp():
        raise _BadField("time", "Choose a time that is still to come.")
    return datetime.fromtimestamp(seconds, UTC)
