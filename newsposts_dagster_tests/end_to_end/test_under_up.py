"""The real daemon, on real Postgres, against fakes of the feed, the model, Slack and Mastodon."""

import re
import subprocess

import httpx
import psutil

from newsposts_dagster_tests.fakes.mastodon import CREATE
from newsposts_dagster_tests.fakes.model import COMPLETIONS
from newsposts_dagster_tests.fakes.server import answer, drop_after
from newsposts_dagster_tests.newsroom import EDITOR_ID, NEWSPOSTS, environment, eventually, newsposts
from newsposts_dagster_tests.running import Up, alive, listeners

OTHER_SITE = {"Origin": "https://other.example"}


def test_only_approved_posts_go_out_and_each_goes_once(room, site, model, slack, mastodon, tmp_path):
    mastodon.honours_keys = False
    titles = ("Port reopens", "Budget passes", "Mayor resigns", "Storm warning", "Library extends hours")
    approve, edit, reject, ignore, stranger = (site.publish(title) for title in titles)
    model.inject("POST", COMPLETIONS, answer(503), None)

    with Up(room.env, tmp_path / "up.log") as up:
        # An outage turns the partition red, and raises one alert with a link to the run.
        [alert] = eventually(lambda: slack.alerts)
        assert re.search(rf"Job poll failed at step drafts: .*503.*{up.url}/runs/\w+", alert, re.DOTALL)
        eventually(lambda: up.partitions("drafts")["numFailed"])
        assert (set(room.statuses.values()), slack.cards) == ({"failed"}, [])

        # The recovery sensor reruns it.
        model.heal()
        room.sql("UPDATE run_failures SET failed_at = now() - interval '1 hour'")
        eventually(lambda: len(slack.cards) == 5 and not up.partitions("drafts")["numFailed"])

        mastodon.inject("POST", CREATE, drop_after)
        slack.react(slack.card(approve.title), EDITOR_ID)
        slack.react(slack.card(reject.title), EDITOR_ID, "x")
        slack.react(slack.card(stranger.title), "U0STRANGER")
        edited = f"The budget is through. {edit.link}"
        room.cli("review", "edit", room.item(edit.title).item_hash[:8], "toots", "--text", edited, "--as", "night")
        room.sql("UPDATE reviews SET deadline = now() WHERE item_hash = %s", room.item(ignore.title).item_hash)
        eventually(lambda: len(slack.cards) == 6 and mastodon.statuses)
        slack.react(slack.card(edited), "U0NIGHT")
        eventually(lambda: room.states == ["published"] * 2)
        eventually(lambda: mastodon.statuses[0]["url"] in slack.shown(slack.card(approve.title)))

        assert httpx.get(f"{up.desk_url}/healthz").text == "ok\n"
        listening = (c for p in [psutil.Process(up.process.pid), *alive(up.family)] for c in listeners(p))
        assert {connection.laddr.port for connection in listening} == {up.port, up.desk_port}
        assert httpx.post(f"{up.url}/graphql", json={"query": "{version}"}).status_code == 401

        # A replay of the feed, by two runs at once beside the daemon, changes nothing.
        calls = len(model.prompts)
        for story in site.feeds["news"]:
            story.guid += "-again"
        runs = [subprocess.Popen([*NEWSPOSTS, "run"], env=room.env) for _ in range(2)]
        assert [run.wait() for run in runs] == [0, 0]

        # The sensor that delivers alerts is switched off, and Slack is told all the same.
        where = 'repositoryLocationName: "newsposts", repositoryName: "__repository__", sensorName: "decisions_sensor"'
        found = up.graphql(f"{{sensorOrError(sensorSelector: {{{where}}}) {{... on Sensor {{id}}}}}}")
        up.graphql(f'mutation {{stopSensor(id: "{found["sensorOrError"]["id"]}") {{__typename}}}}')
        eventually(lambda: "decisions_sensor is stopped, so approved posts do not go out" in slack.alerts[-1])
        monitored = httpx.get(f"{up.desk_url}/healthz")
        assert (monitored.status_code, monitored.text) == (503, "decisions_sensor is stopped\n")

    assert mastodon.texts == [f"Just in: Port reopens {approve.link}", edited]
    assert (len(model.prompts), len(slack.cards), len(slack.alerts)) == (calls, 6, 3)
    assert [room.statuses[title] for title in titles] == [
        "published",
        "published",
        "rejected",
        "timed_out",
        "pending_approval",
    ]
    assert room.sql("SELECT who FROM refusals") == [("U0STRANGER",)]
    assert [(post.decision, post.approver) for post in room.posts] == [("approved", "desk"), ("edited", "night")]


def test_up_outlives_a_dead_child_a_bad_config_and_kill_9(tmp_path, site):
    home = tmp_path / "my home"
    env = environment(NEWSPOSTS_HOME=str(home))
    site.publish("Port reopens")
    newsposts("init", "--feed", site.feed_url(), env=env)
    config = home / "newsposts.yaml"
    good = config.read_text()

    with Up(env, tmp_path / "first.log") as up:
        up.await_output("To review: Port reopens")
        assert "already running" in newsposts("up", env=env, status=1).stderr

        config.write_text(good.replace("max_open", "max_opne"))
        up.await_output('did you mean "max_open"')
        next(child for child in up.family if "grpc" in child.cmdline()).kill()
        up.await_output("code process stopped; restarting")

        site.publish("Budget passes")
        site.inject("GET", "/news.xml", lambda work: up.kill_everything())
        config.write_text(good.replace("channels:", "channels:\n  second: {kind: outbox}"))
        eventually(lambda: up.process.poll() is not None)

    with Up(env, tmp_path / "second.log") as up:
        up.await_output("To review: Budget passes")
        newsposts("review", "approve", site.feeds["news"][0].link, "--as", "desk", env=env)
        up.await_output("Published to second: Budget passes")
        orphans = up.family
        up.process.kill()
        up.process.wait()

    with Up(env, tmp_path / "third.log"):
        assert alive(orphans) == []


def test_the_demo_needs_nothing_and_publishes_what_is_approved(tmp_path):
    env = environment(NEWSPOSTS_HOME=str(tmp_path))
    with Up(env, tmp_path / "up.log", "--demo") as up:
        up.await_output("(possible duplicate)")
        command = re.search(r"Puffins.*\n.*?(--home .* --as you)", up.output)[1]
        newsposts(*command.split())
        up.await_output("Published to toots: Puffins")
        asked = [httpx.post(f"{up.url}/graphql", json={"query": "{version}"}, headers=h) for h in ({}, OTHER_SITE)]
        assert [reply.status_code for reply in asked] == [200, 403]

        with httpx.Client(base_url=up.desk_url, follow_redirects=True) as editor:
            assert editor.get("/outbox/toots/").status_code == 401
            queue = editor.get(up.signin_link).text
            assert "Puffins nest" in editor.get("/outbox/toots/").text
            form = dict(re.findall(r'name="(csrf|revision)" value="(.*?)"', queue))
            editor.post(
                re.search(r"/story/\w+/decide", queue)[0], data=form | {"action": "approve", "send:toots": "on"}
            )
        up.await_output("Published to toots: " + re.search("<h1.*?>(.*?)<", queue)[1])
