import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.core.database import Run
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.ingest.identity.claim import claim_entries
from newsposts_dagster.ingest.poll import poll
from newsposts_dagster.triage import duplicates
from newsposts_dagster.triage.duplicates import flag_duplicates, model_problem
from newsposts_dagster_tests.fakes.model import error
from newsposts_dagster_tests.newsroom import EDITOR, environment, newsposts

FIRST, SECOND = "Harbour bridge closed after ship strike", "Ship hits harbour bridge, forcing closure"
THIRD = "Harbour bridge shut after ship strikes pier"


def claim(room):
    run = room.live_run()
    poll(room.db, room.config, run, everything=True)
    claim_entries(room.db, room.config, run)
    return run


def test_one_event_from_three_outlets_is_flagged_with_a_reason_and_still_drafted(room):
    first, second, third = (room.item(room.story(title, "")) for title in (FIRST, SECOND, THIRD))
    assert (second.duplicate_of, second.status) == (first.item_hash, "pending_approval")
    assert "ship, harbour, bridge" in second.duplicate_reason
    assert {first.event, second.event, third.event} == {first.item_hash}


@pytest.mark.parametrize(
    "titles", [("Acme releases Widget 4.1", "Acme releases Widget 4.2"), ("東京で地震", "大阪で花火大会")]
)
def test_different_stories_are_not_flagged(room, titles):
    assert [room.item(room.story(title, "")).duplicate_of for title in titles] == [None, None]


def test_a_story_older_than_the_window_is_forgotten(room):
    room.story(FIRST, "")
    room.sql("UPDATE recent_stories SET story_time = now() - interval '15 days'")
    second = room.story(SECOND, "")
    assert room.item(second).duplicate_of is None
    assert room.sql("SELECT item_hash FROM recent_stories") == [(second,)]


def test_parallel_runs_over_several_batches_see_each_other_and_a_replay_changes_nothing(room, site, monkeypatch):
    monkeypatch.setattr(duplicates, "BATCH", 1)
    for title in (FIRST, SECOND, THIRD):
        site.publish(title)
    run = claim(room)
    room.sql("UPDATE items SET partition_key = title")

    def flag(partition):
        with room.store.connect() as db:
            return flag_duplicates(db, room.config, Run("run", partition, live=partition is None)).flagged

    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(flag, (FIRST, SECOND, None, None))) == 2
    before = room.sql("SELECT * FROM items ORDER BY item_hash")
    assert flag_duplicates(room.db, room.config, run).compared == 0
    assert room.sql("SELECT * FROM items ORDER BY item_hash") == before


def test_a_quiet_poll_loads_no_model_and_no_window(room):
    room.story()
    script = f"""if True:
        import sys
        from newsposts_dagster.core.database import Run, Store
        from newsposts_dagster.triage.duplicates import TriageSettings, flag_duplicates
        flag_duplicates(Store({room.store.url!r}, None).connect(), TriageSettings(), Run("run", "hour"))
        assert not {{"onnxruntime", "newsposts_dagster.triage.window"}} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_words_carry_on_without_the_model_until_a_folder_holds_one(room, tmp_path):
    folder = tmp_path / "model"
    room.configure(duplicates={"sentence_model": str(folder)})
    first = room.story(FIRST, "")
    assert room.item(room.story(SECOND, "")).duplicate_of == first
    room.poll()
    assert str(folder) in model_problem(room.db)

    folder.mkdir()
    for file in ("tokenizer.json", "onnx/model_quantized.onnx"):
        (folder / Path(file).name).symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", file))
    assert room.item(room.story(THIRD, "")).event == first
    assert model_problem(room.db) is None


def test_try_duplicates_needs_no_hub_once_the_model_is_cached_and_warns_without_either(room, site, tmp_path):
    room.story()
    file = tmp_path / "stories.jsonl"
    rows = [{"id": n, "time": f"2027-01-04T0{n}:00", "title": title} for n, title in enumerate([FIRST, "Hi", SECOND])]
    file.write_text("\n".join(map(json.dumps, rows)))
    for cache, warns in (({}, False), ({"HF_HUB_CACHE": str(tmp_path / "empty")}, True)):
        done = newsposts("try", "duplicates", file, "--json", env=environment(HF_ENDPOINT=site.url, **cache))
        assert [(row["id"], row["duplicate_of"]) for row in json.loads(done.stdout)] == [(0, None), (1, None), (2, 0)]
        assert ("only words were compared" in done.stderr) == warns
    file.write_text("\n".join(map(json.dumps, rows * 2)))
    assert 'two rows have the id "0"' in newsposts("try", "duplicates", file, status=1).stderr


def test_a_hub_that_never_answers_is_given_up_on(tmp_path):
    script = """if True:
        import os, socket
        silent = socket.create_server(("127.0.0.1", 0))
        os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        from newsposts_dagster.triage import encoder
        encoder.ANSWER_SECONDS = 0.3
        print(encoder.load_encoder(encoder.DuplicateSettings())[1])"""
    env = environment(HF_HUB_CACHE=str(tmp_path))
    assert "within 0.3 seconds" in subprocess.check_output([sys.executable, "-c", script], env=env, text=True)


class TestFold:
    @pytest.fixture(autouse=True)
    def folding(self, room):
        room.configure(duplicates={"fold": True})

    def test_a_repeat_is_listed_on_the_first_card_for_free_and_can_be_drafted_anyway(self, room, model, slack):
        first = room.story(FIRST, "")
        room.settle()
        calls = len(model.prompts)
        second = room.item(room.story(SECOND, ""))
        room.settle()
        assert (second.status, second.folded_into, len(model.prompts)) == ("filtered", first, calls)
        assert first[:8] in second.reason
        [card] = slack.cards
        assert SECOND in str(card)

        reopen(room.db, room.config, EDITOR, second.item_hash)
        room.poll()
        room.settle()
        assert (room.item(SECOND).status, room.item(SECOND).folded_into) == ("pending_approval", None)
        assert SECOND not in str(slack.cards[0])

    def test_repeats_in_one_poll_share_one_card_and_come_back_if_it_is_never_made(self, room, site):
        for hours, title in enumerate((THIRD, SECOND, FIRST)):
            site.publish(title, age=timedelta(hours=hours))
        room.ingest()
        assert [room.item(title).folded_into for title in (SECOND, THIRD)] == [room.item(FIRST).item_hash] * 2
        room.sql("UPDATE items SET fresh_from = now() - interval '2 days' WHERE title = %s", FIRST)
        room.draft()
        room.poll()
        assert room.statuses == {FIRST: "stale", SECOND: "pending_approval", THIRD: "pending_approval"}

    def test_a_repeat_of_a_rejected_story_gets_its_own_card(self, room):
        room.decide(first := room.story(FIRST, ""), "rejected")
        second = room.item(room.story(SECOND, ""))
        assert (second.status, second.duplicate_of) == ("pending_approval", first)

    def test_a_repeat_that_feeds_another_channel_gets_its_own_card(self, room, site):
        room.configure(
            sources=[{"name": name, "url": site.feed_url(name)} for name in ("news", "wire")],
            channels={name: {"kind": "outbox", "sources": [name]} for name in ("news", "wire")},
        )
        room.story(FIRST, "")
        assert room.item(room.story(SECOND, "", feed="wire")).status == "pending_approval"

    def test_a_source_that_filtered_the_first_story_does_not_lend_it_a_channel(self, room, site):
        wire = {"name": "wire", "url": site.feed_url("wire"), "exclude": ["closed"]}
        room.configure(
            sources=[{"name": "news", "url": site.feed_url()}, wire],
            channels={name: {"kind": "outbox", "sources": [name]} for name in ("news", "wire")},
        )
        first = room.story(FIRST, "")
        room.story(FIRST, "", feed="wire", link=room.item(first).link)
        second = room.item(room.story(SECOND, "", feed="wire"))
        assert (second.status, second.duplicate_of) == ("pending_approval", first)


class TestJudge:
    @staticmethod
    def close_call(room, model, reply, mode="enforce", threshold=0.52):
        """The threshold is set just under the pair's score."""
        room.configure(duplicates={"judge": mode, "fold": True, "threshold": threshold})
        room.story(FIRST, "")
        model.script.append(reply)
        return room.item(room.story(SECOND, ""))

    @pytest.mark.parametrize(
        ("verdict", "status", "reason"),
        [
            ("new", "pending_approval", None),
            ("follow_up", "pending_approval", "It is shut"),
            ("rehash", "filtered", "rehash"),
        ],
    )
    def test_an_enforced_verdict_decides(self, room, model, verdict, status, reason):
        item = self.close_call(room, model, {"verdict": verdict, "new_fact": "It is shut"})
        assert item.status == status
        assert reason in item.duplicate_reason if reason else (item.duplicate_of, item.event) == (None, item.item_hash)
        assert room.sql("SELECT item_hash FROM model_calls WHERE purpose = 'judge'") == [(item.item_hash,)]
        assert any(FIRST in str(prompt) and SECOND in str(prompt) for prompt in model.prompts)

    def test_a_shadow_verdict_changes_nothing_and_is_kept_beside_the_decision(self, room, model):
        item = self.close_call(room, model, {"verdict": "new", "new_fact": ""}, "shadow")
        assert item.duplicate_of
        room.decide(item.item_hash, "rejected")
        assert room.sql("SELECT flagged, verdict, decision FROM judge_against_editors") == [(True, "new", "rejected")]

    @pytest.mark.parametrize("reply", [error(500, "server", "down"), "I cannot say", {"verdict": ["rehash"]}])
    def test_without_a_verdict_the_story_is_flagged_and_drafted(self, room, model, reply):
        item = self.close_call(room, model, reply)
        assert (item.status, bool(item.duplicate_of)) == ("pending_approval", True)
        assert room.sql("SELECT verdict, error IS NOT NULL FROM event_verdicts") == [(None, True)]

    def test_an_enforced_rehash_flags_a_story_that_scored_just_too_low(self, room, model):
        item = self.close_call(room, model, {"verdict": "rehash", "new_fact": ""}, threshold=0.57)
        assert item.duplicate_of == room.item(FIRST).item_hash
        assert room.sql("SELECT flagged FROM event_verdicts") == [(False,)]

    def test_a_run_asks_no_more_than_its_limit(self, room, model, site):
        room.configure(duplicates={"judge": "shadow", "threshold": 1, "judge_limit": 1})
        for title in ("Eclipse", "Eclipse!", "Puffins", "Puffins!"):
            site.publish(title, link=f"{site.url}/{len(site.feeds['news'])}")
        model.script.append({"verdict": "rehash", "new_fact": ""})
        assert flag_duplicates(room.db, room.config, claim(room)).unjudged == 1
        assert len(model.prompts) == 1

    def test_it_is_not_asked_once_the_days_spend_cap_is_reached(self, room, model):
        room.configure(model={**model.settings, "max_usd_per_day": 0.001})
        assert self.close_call(room, model, "unused").duplicate_of
        assert model.script == ["unused"]
        assert "max_usd_per_day" in room.sql("SELECT error FROM event_verdicts")[0].error

    def test_a_clear_case_is_not_asked_about(self, room, model):
        assert self.close_call(room, model, "unused", threshold=0.25).status == "filtered"
        assert model.script == ["unused"]

    def test_it_needs_a_model(self, room):
        with pytest.raises(BadUsage, match="the judge needs a model"):
            room.configure(duplicates={"judge": "shadow"})
