import csv

from newsposts_dagster.runtime.health.monitor import known_problems
from newsposts_dagster.store.pauses import is_paused


def paused(*newsrooms):
    return [is_paused(each.db, "box") for each in newsrooms]


def test_lists_cover_every_newsroom_and_an_item_is_found_where_it_is(room, sport, cli):
    shared = room.story("Port reopens")
    own = sport.story("Rovers win the cup", "They won on penalties.")
    assert sorted((row["newsroom"], row["title"]) for row in cli("review", "list", "--json")) == [
        ("main", "Port reopens"),
        ("sport", "Port reopens"),
        ("sport", "Rovers win the cup"),
    ]
    assert "several newsrooms: main, sport" in cli("review", "approve", shared, "--as", "desk", status=2)
    assert "several newsrooms: main, sport" in cli("submit", "https://example.com/a", status=2)
    assert 'did you mean "sport"' in cli("--newsroom", "spot", "items", status=2)
    assert "no item" in cli("why", "ffff", status=1)
    cli("review", "approve", own[:8], "--as", "desk")
    cli("--newsroom", "main", "review", "approve", shared, "--as", "desk")
    assert {(row["newsroom"], row["item_hash"]) for row in cli("posts", "--json")} == {("main", shared), ("sport", own)}
    assert [row["newsroom"] for row in cli("items", "--json", "--limit", "2")] == ["sport", "sport"]
    assert [row["newsroom"] for row in cli("--newsroom", "main", "items", "--json")] == ["main"]
    assert [row["newsroom"] for row in cli("sources", "--json")] == ["main", "sport"]
    assert [line.split()[0] for line in cli("posts").splitlines()] == ["newsroom", "sport", "main"]

    status = cli("status", "--json")
    assert status["posts"] == {"scheduled": 2}
    assert [(each["newsroom"], each["posts"]) for each in status["newsrooms"]] == [
        ("main", {"scheduled": 1}),
        ("sport", {"scheduled": 1}),
    ]
    assert [row["newsroom"] for row in cli("report", "totals", "--json")] == ["main", "sport"]
    assert [row["newsroom"] for row in csv.DictReader(cli("report", "sources", "--csv").splitlines())] == [
        "main",
        "sport",
    ]


def test_pause_covers_all_and_resume_ends_only_one_pause_at_a_time(room, sport, cli):
    cli("pause")
    assert paused(room, sport) == [True, True]
    assert [row["newsroom"] for row in cli("status", "--json")["problems"]] == ["main", "sport"]
    cli("resume")
    assert paused(room, sport) == [False, False]

    cli("--newsroom", "sport", "pause", "--as", "night")
    assert paused(room, sport) == [False, True]
    cli("pause")
    assert "several newsrooms: main, sport" in cli("resume", status=2)
    cli("--newsroom", "main", "resume")
    assert paused(room, sport) == [False, True]
    cli("resume")

    room.configure(editors=[{"name": "desk"}, {"name": "cy", "newsrooms": ["sport"]}])
    cli("pause", "--as", "cy")
    assert paused(room, sport) == [False, True]
    (room.path / "newsposts.yaml").write_text("newsrooms: [")
    assert "Paused every channel in main, sport." in cli("pause")
    assert paused(room, sport) == [True, True]


def test_a_home_with_one_title_never_says_newsroom(room, cli):
    item = room.approved()
    lists = (["status"], ["items"], ["posts"], ["sources"], ["report"], ["review", "list"], ["changed"])
    said = [cli(*command, *flag) for command in lists for flag in ([], ["--json"])]
    others = (["doctor"], ["pause"], ["resume"], ["why", item], ["batch", "list"])
    said += [cli(*command) for command in others]
    said += [room.cli(*command, "--help").stdout for command in ([], ["rename"])]
    assert "newsroom" not in str(said).lower()


def test_a_removed_newsroom_keeps_everything_and_says_what_it_left(room, sport, cli):
    approved = sport.approved("Rovers win the cup", "They won on penalties.")
    waiting = sport.story("Coach resigns", "She leaves in May.")
    room.configure(newsrooms={})
    said = 'Newsroom "sport" is no longer in the config, and left waiting: 1 approved post, 1 draft to review.'
    assert said in cli("status")
    assert said in cli("doctor")
    assert [row["state"] for row in cli("--newsroom", "sport", "posts", "--json")] == ["scheduled"]

    sport.configure()
    assert "Newsroom" not in cli("status")
    assert (sport.states, sport.item(waiting).status) == (["scheduled"], "pending_approval")

    room.configure(newsrooms={})
    cli("--newsroom", "sport", "review", "reject", waiting, "--as", "desk")
    cli("--newsroom", "sport", "retract", approved, "--as", "desk")
    assert "Nothing is stuck or broken." in cli("status")


def test_a_newsroom_that_has_left_approves_nothing_and_its_name_is_for_the_operator(room, sport, cli):
    item = room.story()
    sport.poll()
    own = {key: room.written[key] for key in ("sources", "channels")}
    room.configure(sources=[], channels={}, newsrooms={"arts": own})
    for name in ("main", "sport"):
        said = cli("--newsroom", name, "review", "approve", item, "--as", "desk", status=1)
        assert f'"{name}" is no longer in the config' in said
        assert "arts" in cli("--newsroom", name, "pause", status=2)
    assert '"sport"' in cli("status")
    arts = room.home.newsroom("arts")
    with arts.store.connect() as db:
        shown = str(known_problems(db, arts.config))
    assert "left work waiting" in shown and "sport" not in shown


def test_the_help_shows_newsrooms_to_a_home_that_has_them(room, sport):
    assert all(words in room.cli("--help").stdout for words in ("--newsroom NAME", "claim"))


def test_erase_gives_one_alias_in_every_newsroom(room, sport, cli):
    item = room.approved()
    sport.poll()
    sport.decide(item)
    room.configure(editors=[{"name": "night"}])
    sport.configure(editors=[{"name": "desk"}])
    cli("erase", "desk", status=1)
    sport.configure(editors=[{"name": "night"}])
    cli("erase", "desk")
    assert room.posts[0].approver == sport.posts[0].approver != "desk"
