from pathlib import Path
from urllib.parse import unquote, urlsplit

from newsposts_dagster.config import load_config
from newsposts_dagster.core.database import in_every_newsroom, stored_newsrooms
from newsposts_dagster.store import copies
from newsposts_dagster.store.needs import open_needs
from newsposts_dagster.store.pauses import is_paused


def states(cli):
    return sorted((row["newsroom"], row["state"]) for row in cli("posts", "--json"))


def paused(room):
    with room.store.connect() as db:
        return dict(zip(stored_newsrooms(db), in_every_newsroom(db, lambda db: is_paused(db, "box")), strict=True))


def test_a_backup_holds_every_newsroom_and_a_restore_loses_none_that_it_lacks(room, sport, cli, tmp_path):
    sport.approved()
    cli("backup", tmp_path / "all")
    arts = room.add_newsroom("arts")
    arts.poll()
    arts.decide(arts.item("Port reopens after storm").item_hash)
    for each in (sport, arts):
        each.settle()

    assert "Replaced: sport. " in cli("--newsroom", "sport", "restore", tmp_path / "all")
    assert paused(room) == {"main": False, "arts": False, "sport": True}
    assert 'has no newsroom "arts"' in cli("--newsroom", "arts", "restore", tmp_path / "all", status=1)

    cli("restore", tmp_path / "all")
    assert states(cli) == [("arts", "published"), ("sport", "needs_person")]
    assert paused(room) == {"main": True, "arts": True, "sport": True}
    assert "held" not in cli("resume")
    assert not any(paused(room).values())


def test_a_hold_is_on_every_newsroom_and_so_is_its_release(room, sport, cli):
    sport.approved()
    copies.hold(sport.db, "unknown_card", "Slack has a card that it never sent")
    arts = room.add_newsroom("arts")
    sport.publish()
    assert [bool(copies.why_held(each.db)) for each in (room, sport, arts)] == [True] * 3
    cli("release", "--restored")
    assert [each.alerts for each in (room, sport, arts)] == [[]] * 3
    assert (sport.states, set(paused(room).values())) == (["needs_person"], {True})


def page_of(post):
    return Path(unquote(urlsplit(post["url"]).path)).read_text()


def test_a_renamed_newsroom_keeps_its_history_its_account_and_its_pages(room, mastodon, cli):
    channels = {"box": {"kind": "outbox"}, "toots": mastodon.settings}
    room.configure(channels={"box": {"kind": "outbox"}})
    sport = room.add_newsroom("sport", channels=channels)
    room.configure(editors=[{"name": "desk", "newsrooms": ["main", "sport"]}])
    sport.approved()
    sport.settle()
    file = room.path / "newsposts.yaml"
    before = file.read_text()
    cli("rename", "newsroom", "sport", "main", status=1)
    assert "(1 story, 2 posts)" in cli("rename", "newsroom", "sport", "games")
    assert file.read_text() == before.replace("sport", "games")
    posts = {row["channel"]: row for row in cli("posts", "--json")}
    assert "/newsrooms/games/outbox/box/" in posts["box"]["url"]
    assert "Port reopens" in page_of(posts["box"])
    cli("doctor")
    cli("--newsroom", "games", "rename", "channel", "box", "tray")
    assert (file.read_text().count("box:"), file.read_text().count("tray:")) == (1, 1)


def test_the_top_level_can_become_a_named_newsroom_and_come_back(room, sport, cli):
    room.approved()
    room.settle()
    own = {key: room.written[key] for key in ("sources", "channels")}
    assert "first move" in cli("rename", "newsroom", "main", "daily", status=1)
    room.configure(sources=[], channels={})
    room.add_newsroom("daily", **own).poll()
    cli("rename", "newsroom", "main", "daily")
    [post] = cli("posts", "--json")
    assert (post["newsroom"], "Port reopens" in page_of(post)) == ("daily", True)
    assert cli("status", "--json")["problems"] == []

    room.configure(**own, newsrooms={"sport": sport.written})
    cli("rename", "newsroom", "daily", "main")
    assert states(cli) == [("main", "published")]
    assert cli("status", "--json")["problems"] == []


def test_a_renamed_channel_stays_reserved_for_a_senior(room, sport, cli):
    room.configure(editors=[{"name": "desk", "role": "senior"}], review={"senior_for": {"channels": ["box"]}})
    assert "by hand" in cli("--newsroom", "sport", "rename", "channel", "box", "tray", status=1)
    sport.configure(review={"senior_for": {"channels": ["box"]}})
    cli("--newsroom", "sport", "rename", "channel", "box", "tray")
    configs = load_config(room.path).all_newsrooms.values()
    assert [each.review.senior_for.channels for each in configs] == [["box"], ["tray"]]


def test_two_histories_are_not_merged(room, sport, cli):
    room.add_newsroom("games").approved()
    room.configure(newsrooms={"games": room.written["newsrooms"]["games"]})
    assert "has a history of its own" in cli("rename", "newsroom", "sport", "games", status=1)


def test_a_rename_keeps_a_pause_that_was_set_under_the_new_name(room, sport, cli):
    sport.approved()
    own = room.written["newsrooms"]["sport"]
    room.configure(newsrooms={})
    games = room.add_newsroom("games", **own)
    games.poll()
    cli("--newsroom", "games", "pause")
    assert 'Discarded 1 story that "games" had only polled' in cli("rename", "newsroom", "sport", "games")
    assert paused(room) == {"main": False, "games": True}


def test_a_rule_that_newsrooms_share_follows_a_rename_in_one_of_them(room, sport, cli):
    senior = [{"name": "desk"}, {"name": "ann", "role": "senior"}]
    room.configure(editors=senior, review={"senior_for": {"sources": ["news"], "channels": ["box"]}})
    sport.story("Port reopens")
    sport.publish()
    sport.configure(
        sources=[{"name": "wire", "url": sport.config.sources[0].url}], channels={"tray": {"kind": "outbox"}}
    )
    cli("--newsroom", "sport", "rename", "channel", "box", "tray")
    item = sport.story("Rovers win the cup", "They won on penalties.")
    assert open_needs(sport.db)[item].why == "it is from wire, and it goes to tray"
