"""Who may do what. Each action names the permission that it needs, and `authorise` alone grants or refuses it."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Literal, TypeVar, cast

import psycopg

from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import NewspostsError, Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.store.decisions import log_refusal

Function = TypeVar("Function", bound=Callable[..., Any])


class Permission(Enum):
    READ = auto()
    SUBMIT = auto()
    WRITE = auto()  # make a draft, which then waits for approval
    APPROVE = auto()  # let words go out, or choose when
    STOP = auto()  # keep a post from going out, or take it down
    PAUSE = auto()  # and resume
    OPERATE = auto()  # look after the installation


EDITORS_MAY = set(Permission) - {Permission.OPERATE}
# Whoever uses the command line holds the database's credentials, and may do these without naming an editor.
OPERATORS_MAY = {Permission.SUBMIT, Permission.PAUSE, Permission.OPERATE}


@dataclass(frozen=True)
class Actor:
    door: Literal["command line", "desk", "slack"]
    who: str | None  # an editor's name, or in Slack a member id
    name: str = ""  # for the record; set by `authorise`


OPERATOR = Actor("command line", None)


def editor_name(config: Config, actor: Actor) -> str | None:
    """None unless the actor is listed under `editors`."""
    names = {editor.slack if actor.door == "slack" else editor.name: editor.name for editor in config.editors}
    return names.get(actor.who) if actor.who else None


def authorise(config: Config, actor: Actor, needs: Permission) -> Actor:
    """The actor with their name, if they may do this."""
    if (actor.door, actor.who) == ("command line", None) and needs in OPERATORS_MAY:
        return replace(actor, name="the command line")
    if not (name := editor_name(config, actor)):
        hint = suggest(actor.who or "", [editor.name for editor in config.editors])
        raise Refusal(RefusalCode.NOT_AN_EDITOR, who=actor.who, hint=hint)
    if needs not in EDITORS_MAY:
        raise Refusal(RefusalCode.NOT_PERMITTED)
    return replace(actor, name=name)


@contextmanager
def attempt(
    db: Db,
    config: Config,
    actor: Actor,
    needs: Permission,
    what: str,
    item_hash: str | None = None,
    revision_id: int | None = None,
) -> Iterator[Actor]:
    """Authorise the actor, and log any refusal in the block. A door uses it directly while it reads a request."""
    try:
        yield authorise(config, actor, needs)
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


def action(needs: Permission, logged_as: str | None = None) -> Callable[[Function], Function]:
    """Makes `function(db, config, actor, ...)` an action: it runs as an `attempt`, and its actor has a `name`.

    Parameters called `item_hash` and `revision_id` go into the log with a refusal.
    """

    def decorate(function: Function) -> Function:
        what, signature = logged_as or function.__name__.replace("_", " "), inspect.signature(function)

        @functools.wraps(function)
        def checked(db: Db, config: Config, actor: Actor, *args: Any, **options: Any) -> Any:
            given = signature.bind(db, config, actor, *args, **options).arguments
            with attempt(db, config, actor, needs, what, given.get("item_hash"), given.get("revision_id")) as named:
                return function(db, config, named, *args, **options)

        ACTIONS[checked] = needs
        return cast(Function, checked)

    return decorate
