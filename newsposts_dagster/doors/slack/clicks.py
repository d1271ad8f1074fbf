"""Carries out a click, a submitted dialog or a slash command. Nothing here calls Slack, so it all precedes the ack."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar, cast

from newsposts_dagster.actions.access import Permission, approvable, require_need
from newsposts_dagster.actions.article_changes import leave_posts
from newsposts_dagster.actions.correct import cancel
from newsposts_dagster.actions.decide import Approval, edit_and_approve, reject
from newsposts_dagster.actions.item_state import item_state
from newsposts_dagster.actions.learning import not_a_repeat
from newsposts_dagster.actions.operate import sign_in
from newsposts_dagster.actions.pass_on import pass_on
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.actions.resolve import Resolution, resolve
from newsposts_dagster.actions.revise import redraft
from newsposts_dagster.actions.source_changes import answer_source_change
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.clients.slack.api import escape
from newsposts_dagster.clients.slack.blocks import Block
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Store
from newsposts_dagster.core.errors import NewspostsError, Refused
from newsposts_dagster.core.secret_key import LINK_LIFETIME
from newsposts_dagster.core.text import one_line
from newsposts_dagster.doors.slack import dialogs, live_posts
from newsposts_dagster.doors.slack.answer import Answer, Payload, field_errors
from newsposts_dagster.doors.slack.commands import HELP, obey, parse
from newsposts_dagster.doors.slack.compose_dialog import open_composer, submit_composer
from newsposts_dagster.doors.slack.draft_fields import DraftFields, fields_of
from newsposts_dagster.doors.slack.fields import answers
from newsposts_dagster.doors.slack.inbox import last_read_mark, thread_mark
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.doors.slack.wording import not_done, words
from newsposts_dagster.review.slack.evidence import STUCK, StuckPost, evidence, first_stuck, load_post
from newsposts_dagster.review.slack.images import shown_files, why_unseen
from newsposts_dagster.review.slack.notes import literal, queue_note
from newsposts_dagster.review.slack.reactions import verdicts_in
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster.store.items import select_items
from newsposts_dagster.store.reviews import ReviewRow, select_reviews
from newsposts_dagster.store.revisions import load_revision

Row = TypeVar("Row")

DIALOGS = {
    "schedule": dialogs.schedule_dialog,
    "redraft": dialogs.redraft_dialog,
    "reject_why": dialogs.reject_dialog,
}
NEEDED_FOR_DIALOG = {
    "edit": Permission.APPROVE,
    "schedule": Permission.APPROVE,
    "redraft": Permission.WRITE,
    "pass": Permission.WRITE,
    "reject_why": Permission.STOP,
}
REFUSED_FIELDS = {RefusalCode.BAD_TIME: "time", RefusalCode.ALL_SKIPPED: "skip 0"}
FOREIGN = "this message is from another installation of newsposts, or from after its last backup"


def refusal_of(payload: Payload, error: Exception) -> Answer:
    """A dialog stays open, so nothing that was typed is lost."""
    if payload.get("type") == "view_submission":
        fields = [block["block_id"] for block in payload["view"]["blocks"] if block["type"] == "input"]
        field = REFUSED_FIELDS.get(error.code) if isinstance(error, Refusal) else None
        return field_errors({field or fields[0]: not_done(error)})
    return Answer({"text": escape(not_done(error))}) if "command" in payload else Answer(ephemeral=not_done(error))


@dataclass(frozen=True)
class Interaction:
    member: Member
    store: Store
    channel: str  # the review channel
    payload: Payload

    def carry_out(self) -> Answer:
        try:
            if "command" in self.payload:
                return self._slash()
            if self.payload["type"] == "shortcut":
                return open_composer(self.member)
            if self.payload["type"] == "block_actions":
                return self._click()
            return self._submission() if self.payload["type"] == "view_submission" else Answer()
        except NewspostsError as error:
            return refusal_of(self.payload, error)

    def _card(self, handle: str, what: str) -> ReviewRow:
        number, marker, *_ = [*handle.split(), ""]
        cards = select_reviews(self.member.db, "revision_id = %s AND marker::text = %s", [int(number), marker])
        return self._ours(cards, what)

    def _post(self, post_id: str, item_hash: str) -> StuckPost:
        post = load_post(self.member.db, int(post_id))
        return self._ours([post] if post and post.item_hash == item_hash else [], "resolve")

    def _ours(self, found: list[Row], what: str) -> Row:
        if not found:
            with self.member.asking(what):
                raise Refused(FOREIGN)
        return found[0]

    def _click(self) -> Answer:
        member, db, [clicked] = self.member, self.member.db, self.payload["actions"]
        (button, _, detail), value = clicked["action_id"].partition(" "), clicked["value"]
        if button == "reopen":
            return Answer(
                ephemeral=member.reopen(self._ours(select_items(db, "WHERE item_hash = %s", [value]), button))
            )
        if button == "settle":
            post = first_stuck(db, self._post(*value.split()))
            with member.asking("resolve", post.item_hash, Permission.APPROVE):
                if post.state not in STUCK:
                    raise Refusal(RefusalCode.NOT_STUCK, channel=post.channel, state=post.state)
            return Answer(dialog=dialogs.settle_dialog(post, evidence(db, member.config, post)))
        card, seen = self._card(value, button), _source_seen(value)
        if button in NEEDED_FOR_DIALOG:
            return Answer(dialog=self._dialog(button, card, value))
        if live := live_posts.DIALOGS.get(button):
            with member.asking(button, card.item_hash, live.needs):
                return Answer(dialog=live.open(member, load_reviews(db, [card.revision_id])[0], value))
        match button:
            case "approve" | "post_now":
                approval = Approval(send_at=now() if button == "post_now" else None, source_seen=seen)
                member.approve(card, approval, self._objection())
            case "reject":
                reject(*member.acting, card.item_hash, card.revision_id)
            case "held":
                member.answer(card, words(answer_source_change(*member.acting, card.item_hash, detail, seen=seen)))
            case "not_repeat":
                not_a_repeat(*member.acting, card.item_hash)
            case "leave":
                member.answer(card, words(leave_posts(*member.acting, card.item_hash, int(detail))))
            case "stop":
                member.answer(card, words(cancel(*member.acting, card.item_hash)))
        return Answer()

    def _dialog(self, button: str, card: ReviewRow, handle: str) -> Block:
        """Refuses now what would be refused later, so that nobody types in vain."""
        member, [review] = self.member, load_reviews(self.member.db, [card.revision_id])
        if button == "edit" and not approvable(*member.acting[1:], review.need, review.drafts):
            button = "pass"
        with member.asking(button.removesuffix("_why"), card.item_hash, NEEDED_FOR_DIALOG[button]) as actor:
            item_state(member.db, card.item_hash).require_open(card.revision_id)
            if button == "schedule":
                require_need(member.db, member.config, actor, card.revision_id, review.drafts)
            if button in ("edit", "schedule") and (objection := self._objection()):
                raise Refusal(RefusalCode.OBJECTION, objection=objection)
        if button == "edit":
            return dialogs.edit_dialog(member.config, review, handle)
        if button != "pass":
            return DIALOGS[button](review, handle)
        choice = actor.role == "writer" and review.need.role != "senior" and bool(member.config.with_role("senior"))
        return dialogs.pass_dialog(member.config, review, handle, may_choose_senior=choice)

    def _objection(self) -> str | None:
        """What the sensor has yet to act on, and a click must not overtake: a ❌, or a reply that may be an edit."""
        message = self.payload.get("message") or {}
        for editor in self.member.config.with_role("editor"):
            if ("rejected", editor.slack) in verdicts_in(message):
                return f"{editor.name} has put ❌ on this card, which rejects it"
        if (mark := thread_mark(message)) and mark != last_read_mark(self.member.db, self.channel, message["ts"]):
            return "a reply in this card's thread has not been read yet; try again in a few seconds"
        return None

    def _submission(self) -> Answer:
        member, view = self.member, self.payload["view"]
        name, handle, given = view["callback_id"], view["private_metadata"], answers(view)
        if name == "compose":
            return submit_composer(member, handle, given)
        if name == "settle":
            return self._settle(given, *handle.split())
        card = self._card(handle, name)
        if name in live_posts.DIALOGS:
            problems = live_posts.carry_out(member, card, name, given)
            return field_errors(problems) if problems else Answer()
        drafts, time = load_revision(member.db, card.revision_id).drafts, dialogs.chosen_time(given, "time")
        channels = [each for each in fields_of(drafts) if not given.get(f"skip {each.key}")]
        times = {each.name: own for each in channels if (own := dialogs.chosen_time(given, f"time {each.key}"))}
        approval = Approval(send_at=time, source_seen=_source_seen(handle), times=times)
        match name:
            case "edit" | "pass":
                return self._edit(card, channels, given, approval if name == "edit" else None)
            case "schedule" if time is None:
                raise Refusal(RefusalCode.BAD_TIME)
            case "schedule":
                member.approve(card, approval)
            case "redraft":
                redraft(*member.acting, card.item_hash, given.get("note"), card.revision_id)
            case "reject":
                reject(*member.acting, card.item_hash, card.revision_id, given.get("note"))
        return Answer()

    def _edit(
        self, card: ReviewRow, channels: list[DraftFields], given: dict[str, Any], approval: Approval | None
    ) -> Answer:
        """Saves the changes with their approval, or with none passes them on."""
        edits = {each.name: each.edit(given) for each in channels}
        draft = (*self.member.acting, card.item_hash, card.revision_id)
        try:
            if approval:
                kept = {
                    each.name: each.draft.model_copy(update={"images": edits[each.name].images}) for each in channels
                }
                if unseen := why_unseen(kept, shown_files(card)):
                    with self.member.asking("edit and approve", card.item_hash, Permission.APPROVE):
                        raise Refusal(RefusalCode.OBJECTION, objection=unseen)
                edit_and_approve(
                    *draft, edits, replace(approval, only=list(edits), verified=given.get("verified") or ())
                )
            else:
                pass_on(*draft, given.get("note"), texts=edits, to_senior=bool(given.get("up")))
        except Refusal as refusal:
            if refusal.code is not RefusalCode.BAD_TEXTS:
                raise
            problems = cast(dict[str, str], refusal.facts["problems"])
            return field_errors(
                {each.first_field(given): problems[each.name] for each in channels if each.name in problems}
                or {next(iter(given)): not_done(refusal)}
            )
        return Answer()

    def _settle(self, given: dict[str, Any], post_id: str, item_hash: str, seen_at: str) -> Answer:
        post, platform_id = self._post(post_id, item_hash), one_line(given.get("id") or "")
        if (given["how"] == "posted") != bool(platform_id):
            return field_errors({"id": "Give the id if the post is live, and leave this empty if it is not."})
        how: Resolution = Posted(platform_id) if platform_id else "resend" if given["how"] == "resend" else "drop"
        resolve(*self.member.acting, item_hash, post.channel, how, datetime.fromisoformat(seen_at), warned=True)
        return Answer()

    def _slash(self) -> Answer:
        """The channel is told too, since a slash command leaves no trace there."""
        text = (self.payload.get("text") or "").strip() or "help"
        if text.lower() == "signin":
            return self._sign_in()
        if (command := parse(text, now(), in_thread=False, slash=True)) is None:
            raise Refused(f"that is not a command.\n{HELP}")
        if command.verb == "compose":
            return open_composer(self.member, command.rest)

        def run() -> str:
            said = obey(self.member, command)
            if command.verb not in ("help", "status"):
                queue_note(self.member.db, self.channel, None, said)
            return said

        def later() -> Answer:
            try:
                run()
            except NewspostsError as error:
                return Answer(ephemeral=not_done(error))
            return Answer()

        if command.verb == "submit" and self.member.is_editor:
            return Answer({"text": "Reading that link. The answer follows in the review channel."}, later=later)
        return Answer({"text": escape(literal(run()))})

    def _sign_in(self) -> Answer:
        """The answer to a slash command is seen by its author alone, so no typed message can ask for this."""
        with self.member.asking("signin") as actor:
            if not (desk_url := self.member.config.public_url):
                raise Refused("the desk has no address that others can reach; set public_url in newsposts.yaml")
        link = sign_in(*self.member.acting, self.store, desk_url)
        said = f"{link}\nFor {spell(LINK_LIFETIME)}, whoever opens it can decide as {actor.name}."
        return Answer({"response_type": "ephemeral", "text": escape(said)})


def _source_seen(handle: str) -> int | None:
    """The version of the source that was on the member's own screen."""
    return next(map(int, handle.split()[2:]), None)
