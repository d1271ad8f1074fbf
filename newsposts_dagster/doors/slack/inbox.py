"""Reads the review channel. One read of its history covers every card; a thread is read only when it has changed."""

import logging
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import psycopg

from newsposts_dagster.clients.slack.api import Slack, SlackError, marker_of, time_of, ts_of
from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import CLOCK_SKEW, now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import NewspostsError, Refused
from newsposts_dagster.core.text import explain
from newsposts_dagster.doors.slack.commands import ABOUT_A_DRAFT, APPROVING, Command, obey, obey_about_draft, parse
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.doors.slack.reactions import apply_reaction
from newsposts_dagster.doors.slack.routing import Newsrooms, in_channel, route_command
from newsposts_dagster.doors.slack.wording import not_done
from newsposts_dagster.review.slack.card_versions import hold_if_ahead
from newsposts_dagster.review.slack.notes import queue_note
from newsposts_dagster.review.slack.reactions import AGAIN, Reaction, reactions_in
from newsposts_dagster.store.decisions import answerable_cards, forget_reaction, known_reactions
from newsposts_dagster.store.reviews import ReviewRow, mark_read, mark_touched

log = logging.getLogger(__name__)

Message = dict[str, Any]

WATCH_CLOSED = timedelta(hours=24)  # for a late reaction, or a reply that reopens
THREADS_PER_TICK = 4  # at a tick every 5 s, just inside Slack's 50 calls a minute


@dataclass(frozen=True)
class _TypedCommand:
    message: Message
    command: Command
    card: ReviewRow | None = None
    refusal: str | None = None
    prefix: str = ""  # of the answer, where several newsrooms share the channel


@dataclass
class _Activity:
    """What is new on the cards of one story."""

    reactions: list[tuple[ReviewRow, Reaction]] = field(default_factory=list)
    replies: list[_TypedCommand] = field(default_factory=list)
    threads: dict[str, str] = field(default_factory=dict)  # those that were read
    unread: bool = False
    found: set[int] = field(default_factory=set)  # the revisions whose card is still in the channel
    touched: set[int] = field(default_factory=set)  # those in whose thread an editor has written


def thread_mark(message: Message) -> str | None:
    """What changes with each reply. None if nobody but the app has replied."""
    if not message.get("reply_count") or message.get("reply_users") == [message.get("user")]:
        return None
    return f"{message.get('latest_reply')} {message['reply_count']}"


def _typed(messages: list[Message], card: ReviewRow | None = None) -> list[_TypedCommand]:
    found = []
    for message in sorted(messages, key=lambda message: Decimal(message["ts"])):
        by_a_person = message.get("user") and not message.get("bot_id")
        if by_a_person and message.get("subtype") in (None, "thread_broadcast", "file_share"):
            command = parse(message.get("text") or "", time_of(message["ts"]), in_thread=card is not None)
            found += [_TypedCommand(message, replace(command, files=message.get("files", ())), card)] if command else []
    return found


def last_read_mark(db: Db, channel: str, ts: str) -> str | None:
    """The `thread_mark` that this thread had when its replies were last acted on."""
    return db.first(str, "SELECT read_at FROM slack_threads WHERE channel = %s AND ts = %s", [channel, ts])


def was_read_within(db: Db, period: timedelta) -> bool:
    return db.one(bool, "SELECT EXISTS (SELECT FROM slack_channels WHERE read_to > now() - %s)", [period])


def read_channel(db: Db, config: Config, slack: Slack, newsrooms: Newsrooms, *, may_block: bool) -> None:
    """The caller holds the lock for this job. Any of `newsrooms` may read the same channel."""
    inbox, began = _Inbox(db, config, slack), now()
    cards = answerable_cards(db, inbox.channel, WATCH_CLOSED)
    read_to = db.first(datetime, "SELECT read_to FROM slack_channels WHERE channel = %s", [inbox.channel]) or began
    since = ts_of(max(read_to, began - WATCH_CLOSED) - CLOCK_SKEW)
    history = list(slack.history(inbox.channel, min([since, *(str(card.card_ts) for card in cards)], key=Decimal)))
    if hold_if_ahead(db, history):
        return
    stories = inbox.gather(cards, history[::-1], len(history) if may_block else THREADS_PER_TICK)
    for story in stories:
        if story.reactions or story.threads:
            inbox.apply(story)
    unthreaded = [m for m in history if Decimal(m["ts"]) >= Decimal(since) and m.get("thread_ts", m["ts"]) == m["ts"]]
    for typed in inbox.addressed(unthreaded, {**newsrooms} | {config.newsroom: config}):
        inbox.obey(typed)
    db.execute(
        """INSERT INTO slack_channels AS c VALUES (%s, %s) ON CONFLICT (channel) DO UPDATE
           SET read_to = excluded.read_to WHERE c.read_to < excluded.read_to - interval '1 minute'""",
        [inbox.channel, began],
    )
    found = {each for story in stories for each in story.found}
    mark_touched(db, [c.revision_id for c in cards if c.revision_id not in found and c.deadline and c.deadline < began])
    mark_read(db, [each for story in stories if not story.unread for each in story.found], began)


@dataclass(frozen=True)
class _Inbox:
    db: Db
    config: Config
    slack: Slack

    @property
    def channel(self) -> str:
        return self.slack.settings.channel

    def addressed(self, messages: list[Message], newsrooms: Newsrooms) -> list[_TypedCommand]:
        """The commands in the channel that are this newsroom's to answer."""
        name, found = self.config.newsroom, []
        prefix = f"{name}: " if len(in_channel(newsrooms, self.channel)) > 1 else ""
        for message in sorted(filter(lambda each: not each.get("bot_id"), messages), key=lambda m: Decimal(m["ts"])):
            text, member = message.get("text") or "", message.get("user", "")
            if name in (route := route_command(newsrooms, self.channel, member, text, slash=False)).newsrooms:
                for typed in _typed([message | {"text": route.text}]):
                    found.append(replace(typed, refusal=route.refusal, prefix="" if route.refusal else prefix))
        return found

    def gather(self, cards: list[ReviewRow], history: list[Message], most_threads: int) -> list[_Activity]:
        by_ts, by_marker = {card.card_ts: card for card in cards}, {str(card.marker): card for card in cards}
        query = "SELECT ts, read_at FROM slack_threads WHERE channel = %s AND ts = ANY(%s::text[])"
        read = dict(self.db.all(tuple[str, str], query, [self.channel, [m["ts"] for m in history if thread_mark(m)]]))
        stories = {card.item_hash: _Activity() for card in cards}
        seen: dict[int, set[Reaction]] = {card.revision_id: set() for card in cards}
        editors = {editor.slack for editor in self.config.editors}
        for message in history:
            if not (card := by_ts.get(message["ts"]) or by_marker.get(marker_of(message) or "")):
                continue
            story = stories[card.item_hash]
            if message.get("subtype") != "tombstone":  # what is left of a deleted message that has a thread
                story.found.add(card.revision_id)
            seen[card.revision_id] |= reactions_in(self.slack, message)
            if (mark := thread_mark(message)) and mark != read.get(message["ts"]):
                most_threads -= 1
                if most_threads < 0 or (replies := self._thread(message["ts"])) is None:
                    story.unread = True
                else:
                    story.replies += _typed(replies, card)
                    story.threads[message["ts"]] = mark
                    if any(reply.get("user", "") in editors for reply in replies):
                        story.touched.add(card.revision_id)
        known = known_reactions(self.db, list(seen))
        for card in cards:
            for verdict, member, _ in known[card.revision_id]:
                if (verdict, member) not in seen[card.revision_id]:
                    forget_reaction(self.db, card.revision_id, member, verdict)
            stories[card.item_hash].reactions += [
                (card, (verdict, member))
                for verdict, member in sorted(seen[card.revision_id])
                if (verdict, member, member in editors) not in known[card.revision_id]
            ]
        return list(stories.values())

    def _thread(self, ts: str) -> list[Message] | None:
        try:
            return self.slack.replies(self.channel, ts)
        except SlackError as error:
            if not error.about_one_message and error.code != "ratelimited":  # what has been read still counts
                raise
            return None

    def apply(self, story: _Activity) -> None:
        """The most cautious first: ❌, then changes, then approvals, which wait while a reply is unread."""
        with self.db.transaction():
            for card, (verdict, member) in story.reactions:
                if verdict == "rejected":
                    apply_reaction(Member(self.db, self.config, member), card, verdict)
            if story.unread and any(typed.command.verb in APPROVING for typed in story.replies):
                return
            objection = None
            for typed in sorted(story.replies, key=lambda typed: typed.command.verb in APPROVING):
                if self.obey(typed, objection) and typed.command.verb in ABOUT_A_DRAFT:
                    objection = "it came together with a reply that asked for something else"
            for card, (verdict, member) in story.reactions:
                if verdict == "approved" and (objection or not story.unread):
                    why = objection and f"{objection}. {AGAIN}"
                    apply_reaction(Member(self.db, self.config, member), card, verdict, why)
            mark_touched(self.db, story.touched)
            self.db.cursor().executemany(
                """INSERT INTO slack_threads VALUES (%s, %s, %s)
                   ON CONFLICT (channel, ts) DO UPDATE SET read_at = excluded.read_at""",
                [(self.channel, ts, mark) for ts, mark in story.threads.items()],
            )

    def obey(self, typed: _TypedCommand, objection: str | None = None) -> bool:
        """Whether it was an editor's, and had not been seen before."""
        message = typed.message
        member = Member(self.db, self.config, message["user"])
        with self.db.transaction():
            query = "INSERT INTO slack_commands VALUES (%s, %s) ON CONFLICT DO NOTHING"
            if not self.db.execute(query, [self.channel, message["ts"]]).rowcount:
                return False
            try:
                with self.db.transaction():
                    answer = _answer(member, typed, objection)
            except psycopg.OperationalError:
                raise
            except Exception as error:  # one message must not stop every later tick
                log.exception("A command from Slack failed")
                answer = f"Not done: {explain(error)}"
            if answer:
                queue_note(self.db, self.channel, message.get("thread_ts", message["ts"]), typed.prefix + answer)
        return member.is_editor


def _answer(member: Member, typed: _TypedCommand, objection: str | None) -> str | None:
    try:
        if typed.refusal:
            with member.asking(typed.command.verb):
                raise Refused(typed.refusal)
        if typed.card and typed.command.verb in ABOUT_A_DRAFT:
            return obey_about_draft(member, typed.card, typed.command, objection)
        return obey(member, typed.command, typed.card)
    except NewspostsError as error:
        return not_done(error)
