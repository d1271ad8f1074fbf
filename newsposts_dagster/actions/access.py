"""Who may do what. Each action names the permission that it needs, and `authorise` grants or refuses it.

An action that lets words out also calls `require_need`, since only a senior may approve what is reserved.
A config lists only the editors of its own newsroom, so anyone else is a stranger to it.
Behind these, the triggers of `sql/042_roles.sql` refuse a decision whose recorded role is too low.
"""

import functools
import inspect
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Literal, TypeVar, cast

import psycopg

from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import NewspostsError, Refused
from newsposts_dagster.core.general_settings import Editor
from newsposts_dagster.core.roles import Role, reaches
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.store.decisions import log_refusal
from newsposts_dagster.store.needs import Need, load_needs, record_needs

Function = TypeVar("Function", bound=Callable[..., Any])


class Permission(Enum):
    READ = auto()
    SUBMIT = auto()
    WRITE = auto()  # make a draft, which then waits for approval
    APPROVE = auto()  # let words go out, or choose when
    STOP = auto()  # keep a post from going out, or take it down
    PAUSE = auto()  # and resume
    OPERATE = auto()  # look after the installation


LOWEST_ROLE: dict[Permission, Role] = {
    Permission.READ: "writer",
    Permission.SUBMIT: "writer",
    Permission.WRITE: "writer",
    Permission.APPROVE: "editor",
    Permission.STOP: "editor",
    Permission.PAUSE: "editor",
}
# Whoever uses the command line holds the database's credentials, and may do these without naming an editor.
OPERATORS_MAY = {Permission.SUBMIT, Permission.PAUSE, Permission.OPERATE}
NEED_A_CONFIG = {Permission.SUBMIT, Permission.WRITE, Permission.APPROVE}  # not in a newsroom that has left it


@dataclass(frozen=True)
class Actor:
    door: Literal["command line", "desk", "slack", "api"]
    who: str | None  # an editor's name, or in Slack a member id
    name: str = ""  # for the record; set by `authorise`
    role: Role | None = None  # likewise


OPERATOR = Actor("command line", None)


def listed_as(config: Config, actor: Actor) -> Editor | None:
    """None unless the actor is listed under `editors`."""
    listed = {editor.slack if actor.door == "slack" else editor.name: editor for editor in config.editors}
    return listed.get(actor.who) if actor.who else None


def editor_name(config: Config, actor: Actor) -> str | None:
    return editor.name if (editor := listed_as(config, actor)) else None


def may(config: Config, actor: Actor, permission: Permission, need: Need | None = None) -> bool:
    """For a door that chooses which buttons to offer. The action still decides."""
    editor = listed_as(config, actor)
    permitted = editor and permission in LOWEST_ROLE and reaches(editor.role, LOWEST_ROLE[permission])
    return bool(editor and permitted and (need is None or reaches(editor.role, need.role)))


def approvable(config: Config, actor: Actor, need: Need, channels: Collection[str]) -> list[str]:
    """The channels on which the actor may approve a revision with this need."""
    return [name for name in channels if may(config, actor, Permission.APPROVE, need.on([name]))]


def oversees_all(config: Config, actor: Actor) -> bool:
    """Asked of the top level. Dagster's UI shows every newsroom's stories, and can stop their runs."""
    return all(may(each, actor, Permission.PAUSE) for each in config.all_newsrooms.values())


def authorise(config: Config, actor: Actor, permission: Permission) -> Actor:
    """The actor with their name and role, if they may do this."""
    if config.has_left and permission in NEED_A_CONFIG:
        raise Refusal(RefusalCode.NEWSROOM_LEFT, name=config.newsroom)
    if (actor.door, actor.who) == ("command line", None) and permission in OPERATORS_MAY:
        return replace(actor, name="the command line")
    if not (editor := listed_as(config, actor)):
        hint = suggest(actor.who or "", [editor.name for editor in config.editors])
        raise Refusal(RefusalCode.NOT_AN_EDITOR, who=actor.who, hint=hint)
    if permission not in LOWEST_ROLE:
        raise Refusal(RefusalCode.NOT_PERMITTED)
    if not may(config, actor, permission):
        raise Refusal(RefusalCode.ONLY_A_WRITER, who=editor.name)
    return replace(actor, name=editor.name, role=editor.role)


def require_need(
    db: Db,
    config: Config,
    actor: Actor,
    revision_id: int,
    channels: Collection[str],
    code: RefusalCode = RefusalCode.NEEDS_SENIOR,
) -> None:
    """The actor may let this revision out on these channels, by the rules and the story as they are now."""
    record_needs(db, config.review.senior_for, [revision_id])
    need = load_needs(db, [revision_id])[revision_id]
    if not may(config, actor, Permission.APPROVE, need.on(channels)):
        seniors = " or ".join(editor.name for editor in config.with_role("senior")) or "nobody has that role"
        free = ", ".join(approvable(config, actor, need, channels))
        instead = f". You can approve it for only {free}" if free and code is RefusalCode.NEEDS_SENIOR else ""
        raise Refusal(code, why=need.on(channels).why, seniors=seniors, instead=instead)


@contextmanager
def attempt(
    db: Db,
    config: Config,
    actor: Actor,
    permission: Permission,
    what: str,
    item_hash: str | None = None,
    revision_id: int | None = None,
) -> Iterator[Actor]:
    """Authorise the actor, and log any refusal in the block. A door uses it directly while it reads a request."""
    try:
        yield authorise(config, actor, permission)
    except (NewspostsError, psycopg.errors.CheckViolation) as error:
        refusal = _as_refusal(error)
        refusal.facts.setdefault("item_hash", item_hash)
        record_refusal(db, actor, what, refusal, item_hash, revision_id)
        if isinstance(error, NewspostsError) and not isinstance(error, Refused):
            raise  # bad usage and outages keep their kind, and so their exit status
        raise refusal from None


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, psycopg.Error):
        return Refusal(RefusalCode.DATABASE_RULE, rule=error.diag.message_primary)
    return error if isinstance(error, Refusal) else Refusal(RefusalCode.OTHER, why=str(error))


def record_refusal(
    db: Db, actor: Actor, what: str, refusal: Refusal, item_hash: str | None, revision_id: int | None = None
) -> None:
    log_refusal(
        db,
        who=actor.who or "the command line",
        door=actor.door,
        action=what,
        code=refusal.code.name.lower(),
        reason=str(refusal),
        item_hash=item_hash,
        revision_id=revision_id,
    )


ACTIONS: dict[Callable[..., Any], Permission] = {}  # of every module that has been imported


def action(permission: Permission, logged_as: str | None = None) -> Callable[[Function], Function]:
    """Makes `function(db, config, actor, ...)` an action: it runs as an `attempt`, and its actor has a `name`.

    Parameters called `item_hash` and `revision_id` go into the log with a refusal.
    """

    def decorate(function: Function) -> Function:
        what, signature = logged_as or function.__name__.replace("_", " "), inspect.signature(function)

        @functools.wraps(function)
        def checked(db: Db, config: Config, actor: Actor, *args: Any, **options: Any) -> Any:
            given = signature.bind(db, config, actor, *args, **options).arguments
            with attempt(
                db, config, actor, permission, what, given.get("item_hash"), given.get("revision_id")
            ) as named:
                return function(db, config, named, *args, **options)

        ACTIONS[checked] = permission
        return cast(Function, checked)

    return decorate
