"""Actions that cross a newsroom's edge: giving one another name, and taking over another's account."""

import shutil
from collections.abc import Callable
from pathlib import Path

from newsposts_dagster.actions.access import Actor, Permission, action
from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.platforms.outbox.channel import outbox_folder
from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db, Store, in_newsroom, stored_newsrooms
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.newsrooms import MAIN, NAME_RULE, is_valid_name
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.core.text import count
from newsposts_dagster.drafting.settings import prompts_folder
from newsposts_dagster.ingest.manual.import_links import import_links
from newsposts_dagster.publishing.renaming import identify
from newsposts_dagster.publishing.sign_in import OwnedElsewhere
from newsposts_dagster.store import accounts, holds, newsrooms, pauses
from newsposts_dagster.store.channel_config import known_channels
from newsposts_dagster.store.reviews import outdate_open_cards


@action(Permission.OPERATE)
def rename_newsroom(
    db: Db, config: Config, actor: Actor, store: Store, old: str, new: str, edit_config: Callable[[], object]
) -> str:
    """`config` is the top level. `edit_config` is called if that still has the old name, once all else has worked."""
    stored, named = stored_newsrooms(db), config.all_newsrooms
    _check_names(stored, named.keys() & {old, new}, old, new)
    paused, polled = {}, 0
    with db.transaction():
        if new in stored:
            with in_newsroom(db, new):
                if newsrooms.holds_work(db):
                    raise Refused(f'"{new}" has a history of its own, and two cannot be merged; choose another name')
                paused, polled = pauses.every_pause(db), db.one(int, "SELECT count(*) FROM items")
        newsrooms.rename(db, old, new)
        was, folder = (outbox_folder(store.of(name).own_folder) for name in (old, new))
        with in_newsroom(db, new):
            pauses.add_pauses(db, paused)
            newsrooms.move_addresses(db, was.as_uri(), folder.as_uri())
            for channel in known_channels(db):
                outdate_open_cards(db, channel)  # their links to the desk hold the name
            stories, posts = (db.one(int, f"SELECT count(*) FROM {table}") for table in ("items", "publish_log"))
        if old in named:
            edit_config()
    _move(was, folder)
    if config.home:
        _move(prompts_folder(config.home, old), prompts_folder(config.home, new))
    history = f"{count(stories, 'story', 'stories')}, {count(posts, 'post')}"
    done = f'Newsroom "{old}" is now "{new}", with its history ({history}).'
    if not polled:
        return done
    discarded = count(polled, "story", "stories")
    return f'{done}\nDiscarded {discarded} that "{new}" had only polled; the next poll finds any still in a feed.'


def _move(folder: Path, to: Path) -> None:
    if folder.exists():
        shutil.copytree(folder, to, dirs_exist_ok=True)
        shutil.rmtree(folder)


def _check_names(stored: list[str], in_config: set[str], old: str, new: str) -> None:
    if not is_valid_name(new):
        raise BadUsage(NAME_RULE)
    if old not in stored:
        raise Refused(f'no newsroom is stored as "{old}"; {suggest(old, stored)}')
    if old in in_config and new in in_config:
        raise Refused(f'"{new}" is a newsroom already, and "{old}" still is one; nothing was renamed')
    if not in_config:
        raise Refused(f'the config has neither "{old}" nor "{new}"; add "{new}" to it first')
    if old in in_config and MAIN in (old, new):
        place = "to the top level" if new == MAIN else f"under newsrooms.{new}"
        raise Refused(f'first move the sources and channels of "{old}" {place} in the config, then run this again')


@action(Permission.OPERATE, "claim")
def claim_account(db: Db, config: Config, actor: Actor, store: Store, top: Config, name: str) -> str:
    """Takes over the account of this channel from a newsroom that no longer uses it."""
    if (channel := config.channels.get(name)) is None:
        raise Refused(f'there is no channel "{name}"; {suggest(name, config.channels)}')
    try:
        identify(store, db, name, channel)
    except OwnedElsewhere as refusal:
        key, owner = refusal.owner
    except Blocked as blocked:
        raise Refused(f'channel "{name}": {blocked}') from None
    else:
        return f'The account of "{name}" belongs to no other newsroom.'
    former = top.all_newsrooms.get(owner)
    with store.of(owner).connect() as theirs:
        names = [row.name for row in known_channels(theirs).values() if row.account_key == key]
        if used := [each for each in names if former and each in former.channels]:
            raise Refused(f'"{owner}" still has that account, as the channel "{used[0]}"; take it out of the config')
        if unfinished := accounts.unfinished_on(theirs, names):
            raise Refused(
                f'"{owner}" has {count(unfinished, "unfinished post or change", "unfinished posts or changes")} on '
                f"that account; settle each first. See newsposts --newsroom {owner} posts"
            )
        links = accounts.links_posted_on(theirs, names)
    import_links(db, links, f'the newsroom "{owner}"')  # first, so that no crash leaves the account taken without them
    accounts.take_over(db, key)
    holds.retry_held_now(db)
    marked = count(len(links), "story", "stories")
    return f'The account of "{name}" now belongs to "{config.newsroom}". Marked {marked} of "{owner}" as posted.'
