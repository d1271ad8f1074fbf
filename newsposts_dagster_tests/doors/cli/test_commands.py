import json
from datetime import datetime

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.revise import edit
from newsposts_dagster_tests.fakes.mastodon import CREATE, TIMELINE
from newsposts_dagster_tests.fakes.server import answer, drop_before
from newsposts_dagster_tests.newsroom import environment, newsposts


def test_a_story_from_feed_to_mastodon_on_the_command_line(room, site, mastodon):
    story = site.publish("Port [bold]reopens", "Ships are moving again.")
    stages = room.json("run")["stages"]
    names = ["raw_feed_items", "claimed_items", "near_duplicate_flags", "drafts", "review_requests", "decisions"]
    assert [stage["name"] for stage in stages] == [*names, "posts/toots"]
    assert [stage["rows"] for stage in stages] == [1, 1, 0, 1, 1, 0, 0]

    [review] = room.json("review", "list")
    item = review["item_hash"][:6]
    assert datetime.fromisoformat(review["deadline"]).tzinfo
    assert review["drafts"]["toots"].keys() >= {"text", "drafter", "findings", "notes"}
    assert "Port [bold]reopens" in room.cli("review", "list").stdout
    assert "too long" in room.cli("review", "edit", item, "toots", "--text", "x" * 501, "--as", "desk", status=1).stderr
    assert "not an editor" in room.cli("review", "approve", item, "--as", "mallory", status=1).stderr
    room.cli("review", "approve", item, "--as", "desk")
    assert "No story awaits a draft" in room.cli("run").stdout

    [post] = room.json("posts")
    assert (post["state"], post["decision"], post["approver"]) == ("published", "approved", "desk")
    assert mastodon.texts == [post["final_text"]] == [review["drafts"]["toots"]["text"]]
    assert [(row["status"], row["source"]) for row in room.json("items")] == [("published", "news")]
    trail = room.cli("why", f"{story.link}?utm_source=mail").stdout
    assert all(word in trail for word in ("seen", "drafted", "mallory", "approved", post["url"]))
    assert [row.stages["drafts"]["rows"] for row in room.sql("SELECT * FROM run_logs ORDER BY started_at")] == [1, 0]


def test_a_model_outage_fails_the_run_but_finished_drafts_get_cards_and_posts_go_out(room, site, model, slack):
    room.approved("Approved earlier")
    model.chokes_on = "Unlucky"
    site.publish("Unlucky")
    site.publish("Lucky")
    assert "drafts failed" in room.cli("run", status=1).stderr
    assert (room.states, len(slack.cards), len(slack.alerts)) == (["published"], 2, 1)
    assert "has no draft" in room.cli("status").stdout


def test_pause_resume_and_resolve(room, mastodon):
    item = room.approved()
    room.cli("pause", "toots")
    assert room.publish() == {"toots": 0}
    room.cli("resume")
    mastodon.inject("POST", CREATE, drop_before)
    mastodon.inject("GET", TIMELINE, answer(403))
    room.publish()
    room.publish()
    room.cli("resolve", item, "toots", "--resend", "--drop", "--as", "desk", status=2)
    assert "duplicate" in room.cli("resolve", item, "toots", "--resend", "--as", "desk").stdout


def test_doctor_checks_everything_and_posts_nothing(room, site, model, slack, mastodon):
    site.publish("Port reopens")
    assert "warning" not in room.cli("doctor").stdout
    slack.private = False
    mastodon.token = "a-newer-token"
    model.broken = {"test/first"}
    site.inject("GET", "/news.xml", answer(404))
    lines = room.cli("doctor", status=1).stdout.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("broken")] == ["source", "model", "channel"]
    assert any("public" in line for line in lines)
    assert (mastodon.texts, slack.messages) == ([], [])


def test_init_never_overwrites_and_a_bad_config_exits_with_2(tmp_path):
    assert "newsposts init" in newsposts("--home", tmp_path, "status", status=2).stderr
    newsposts("--home", tmp_path, "init")
    (tmp_path / "newsposts.yaml").write_text("pol_every: 5m\n")
    newsposts("--home", tmp_path, "init", status=1)
    assert (
        'line 1: pol_every: unknown key; did you mean "poll_every"?'
        in newsposts("--home", tmp_path, "run", status=2).stderr
    )


def test_an_unreachable_database_is_explained_without_its_password(room, site):
    site.stop()
    room.env["NEWSPOSTS_DATABASE_URL"] = f"postgresql://desk:hunter2hunter2@127.0.0.1:{site.port}/news"
    message = room.cli("status", status=1).stderr
    assert ("cannot use the database" in message, "hunter2" in message) == (True, False)


def test_exec_gives_a_program_the_homes_database_and_passes_on_its_status(room):
    room.story()
    assert room.cli("exec", "--", "psql", "-Atc", "SELECT count(*) FROM items").stdout == "1\n"
    room.cli("exec", "--", "sh", "-c", "exit 7", status=7)


def test_try_needs_no_home(tmp_path, site):
    story = site.publish("Port reopens", link="http://www.a.example/port/?utm_source=rss")
    [entry] = json.loads(newsposts("try", "feed", site.feed_url(), "--json", cwd=tmp_path).stdout)
    assert (entry["link"], entry["canonical_url"]) == (story.link, "https://a.example/port")
    assert "cannot read" in newsposts("try", "feed", "missing.xml", cwd=tmp_path, status=1).stderr
    measured = json.loads(newsposts("try", "text", "mastodon", "--json", input="x" * 500 + "\n", cwd=tmp_path).stdout)
    assert (measured["length"], measured["limit"], len(measured["problems"])) == (501, 500, 1)
    assert list(tmp_path.iterdir()) == []


def test_approve_does_not_take_words_that_changed_since_they_were_shown(room):
    item = room.story()
    room.cli("review", "show", item)
    edit(room.db, room.config, Actor("command line", "night"), item, {"box": f"Other words {room.item(item).link}"})
    assert "replaced" in room.cli("review", "approve", item, "--as", "desk", status=1).stderr
    room.cli("review", "show", item)
    room.cli("review", "approve", item, "--as", "desk")


def test_help_loads_no_heavy_library():
    loaded = newsposts("--help", env=environment(PYTHONPROFILEIMPORTTIME="1")).stderr
    names = {line.rpartition("|")[2].strip() for line in loaded.splitlines()}
    assert "typer" in names
    assert not names & {"pydantic", "psycopg", "dagster", "yaml", "httpx", "rich"}
