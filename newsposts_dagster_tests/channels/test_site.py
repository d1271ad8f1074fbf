"""A site, on a real bare repository."""

import json
import multiprocessing
import os
import signal
from datetime import timedelta

import pytest

from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.channels.platforms.site.channel import Site
from newsposts_dagster.channels.platforms.site.git import Clone
from newsposts_dagster.config import load_config
from newsposts_dagster.content.article import Citation
from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Store
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.publishing.dispatcher import dispatch
from newsposts_dagster.store.media import store_image
from newsposts_dagster_tests.channels.carded import call, look_again, picture
from newsposts_dagster_tests.channels.written import drafted
from newsposts_dagster_tests.fakes.git_host import OLD_PAGE, FakeGitHost, git
from newsposts_dagster_tests.fakes.server import drop_after, stall
from newsposts_dagster_tests.fakes.wordpress import FakeWordPress
from newsposts_dagster_tests.newsroom import EDITOR

PAGE = "content/port-reopens-after-storm.md"
PUBLISHED = "Publish port-reopens-after-storm"


@pytest.fixture
def host(room):
    with FakeGitHost() as fake:
        room.configure(channels={"site": fake.settings | {"url": "https://news.example"}})
        yield fake


def stock_photo(room):
    store_image(room.db, image := picture("navy"))
    credit = {"credit": "Ada Lens", "licence": "Pexels License", "credit_url": "https://photos.example/1"}
    return LinkPreview(title="", image=image.digest, alt="A quay", **credit)


def published(room, *arguments, **options):
    room.decide(item := drafted(room, *arguments, **options))
    room.publish()
    return item


def test_an_article_is_one_commit_of_its_page_and_image(room, host):
    cited = (Citation("The Gazette", "https://gazette.example/a"),)
    item = drafted(room, body="Cranes are *working*.", card=stock_photo(room), tags=("ports",), sources=cited)
    room.decide(item, verified=["sources", "headline"])
    room.publish()
    page, [post] = host.page(PAGE), room.posts
    assert (host.subjects, post.url) == (["Other", PUBLISHED], "https://news.example/port-reopens-after-storm/")
    assert host.paths == ["README.md", "content/archive.md", PAGE, f"static{page['image']}"]
    assert host.file(f"static{page['image']}") == picture("navy").content
    assert page["body"].split("\n\n") == [
        "*Drafted automatically, and reviewed by desk.*",
        "Cranes are *working*.",
        "Sources: [The Gazette](https://gazette.example/a)",
        "Photo: [Ada Lens](https://photos.example/1) (Pexels License)",
    ]
    record = {"drafter": "a-model", "reviewer": "desk", "verified": ["headline", "sources"], "review_window": "4h"}
    assert (page["label"], page["tags"]) == ("reviewed", ["ports"])
    assert record.items() <= page["provenance"].items()


def test_json_goes_into_an_empty_repository_at_a_path(room, tmp_path):
    git(tmp_path, "init", "--bare", "empty.git")
    room.configure(channels={"site": {"kind": "site", "repo": str(tmp_path / "empty.git"), "format": "json"}})
    published(room, body="A <b>bold</b> **plan**", drafter="human")
    page = json.loads(git(tmp_path / "empty.git", "show", "main:content/port-reopens-after-storm.json"))
    assert page["label"] == "human"
    assert (
        page["html"] == "<p><em>Written by a person.</em></p>\n<p>A &lt;b&gt;bold&lt;/b&gt; <strong>plan</strong></p>"
    )


def test_a_competing_pusher_loses_nothing(room, host):
    rivals = iter(range(3))
    host.inject(*host.publishing, lambda work: host.commit({f"theirs/{next(rivals)}": "x"}) or work(), 3)
    published(room)
    assert (room.states, host.subjects) == (["published"], ["Other"] * 4 + [PUBLISHED])
    assert host.paths == ["README.md", "content/archive.md", PAGE, "theirs/0", "theirs/1", "theirs/2"]


def _die_at_the_push(home, url, after):
    run = Clone._run

    def fatal(self, *arguments, **options):
        if arguments[0] == "push":
            if after:
                run(self, *arguments, **options)
            os.kill(os.getpid(), signal.SIGKILL)
        return run(self, *arguments, **options)

    Clone._run = fatal
    dispatch(Store(url, home / "data"), load_config(home), ["site"])


@pytest.mark.parametrize("after", [False, True], ids=["between commit and push", "after the push"])
def test_a_kill_and_a_competing_push_leave_one_article_in_one_commit(room, host, after):
    room.decide(drafted(room))
    worker = multiprocessing.get_context("spawn").Process(
        target=_die_at_the_push, args=(room.path, room.store.url, after)
    )
    worker.start()
    worker.join()
    assert (worker.exitcode, room.states, len(host.live)) == (-signal.SIGKILL, ["sending"], after)
    host.commit({"theirs": "x"})
    look_again(room)
    assert (room.states, sorted(host.subjects)) == (["published"], ["Other", "Other", PUBLISHED])
    assert host.paths == ["README.md", "content/archive.md", PAGE, "theirs"]


@pytest.mark.parametrize("damage", ["index.lock", "refs/heads/tip.lock", "index", "HEAD", "config", "objects"])
def test_a_locked_or_broken_clone_is_made_anew(room, host, damage):
    published(room, "Alpha")
    [clone] = (room.path / "data/sites").glob("*.git")
    for file in [file for file in (clone / damage).rglob("*") if file.is_file()] or [clone / damage]:
        file.unlink(missing_ok=True)
        file.write_text("rubbish [")
    host.commit({"theirs": "x"})
    published(room, "Beta")
    assert host.subjects == ["Other", "Publish alpha", "Other", "Publish beta"], room.posts[1].error


@pytest.mark.parametrize(
    "theirs",
    [
        {PAGE: "Mine"},
        {PAGE[:-3] + "/index.md": OLD_PAGE},
        {"content/a.md": '+++\nslug = "port-reopens-after-storm"\n+++\n'},
    ],
)
def test_a_slug_that_is_taken_goes_to_a_person(room, host, theirs):
    host.commit(theirs)
    published(room)
    assert (room.states, host.subjects) == (["failed"], ["Other"] * 2)
    assert "already has a page" in room.alerts[0]


def test_a_file_in_the_way_of_the_folder_is_not_replaced(room, host):
    room.configure(channels={"site": host.settings | {"path": "README.md"}})
    published(room)
    assert (room.states, host.subjects) == (["scheduled"], ["Other"])


def test_an_article_that_was_removed_while_in_doubt_is_not_pushed_again(room, host):
    host.inject(*host.publishing, drop_after)
    published(room)
    host.commit({PAGE: None})
    for clone in (room.path / "data/sites").glob("*.git"):
        clone.rename(clone.with_suffix(".lost"))
    look_again(room)
    assert (room.states, host.live) == (["needs_person"], {})


def test_a_push_that_hangs_ends_at_the_deadline(room, host):
    room.configure(channels={"site": host.settings | {"timeout": "4s"}})
    host.inject(*host.publishing, stall(60))
    room.decide(drafted(room))
    began = now()
    room.publish()
    assert (room.states, now() - began < timedelta(seconds=30)) == (["uncertain"], True)


def test_a_correction_and_a_retraction_are_commits_with_a_note(room, host):
    item = published(room, body="Ten ships.", card=stock_photo(room))
    host.commit({PAGE: host.file(PAGE).replace(b"---\n", b"---\nfeatured: true\n", 1)})
    room.configure(channels={"site": host.settings | {"path": "elsewhere", "wording": {"reviewed": "Other words"}}})
    text, today = room.posts[0].final_text, f"{now():%Y-%m-%d}"
    with pytest.raises(Refused, match="keeps its slug"):
        correct(room.db, room.config, EDITOR, item, "site", text.replace("Slug: port", "Slug: harbour"))
    correct(room.db, room.config, EDITOR, item, "site", text.replace("Ten", "Nine"))
    room.publish()
    page = host.page(PAGE)
    assert page["body"].startswith(
        f"*Drafted automatically, and reviewed by desk.*\n\n**Corrected on {today}.**\n\nNine"
    )
    assert (page["featured"], [edit["kind"] for edit in page["provenance"]["edits"]]) == (True, ["correction"])
    assert call(room, "read").as_approved
    retract(room.db, room.config, EDITOR, item)
    room.publish()
    assert (room.states, host.paths) == (["retracted"], ["README.md", "content/archive.md", PAGE])
    assert host.page(PAGE)["body"] == f"**This article was retracted on {today}.**"
    assert b"Port reopens" not in host.file(PAGE)
    assert [subject.split()[0] for subject in host.subjects] == ["Other", "Publish", "Other", "Correct", "Retract"]


def test_a_correction_leaves_a_hand_edited_page_alone(room, host):
    item = published(room, body="Ten ships.")
    host.commit({PAGE: host.file(PAGE).replace(b"Ten", b"Eleven")})
    assert not call(room, "read").as_approved
    correct(room.db, room.config, EDITOR, item, "site", room.posts[0].final_text.replace("Ten", "Nine"))
    room.publish()
    assert b"Eleven" in host.file(PAGE)
    assert "changed on the platform" in room.alerts[0]


def test_the_live_titles_cover_every_kind_of_page(room, host):
    host.commit(
        {"content/b/index.md": '+++\ntitle = "Bee"\n+++\n', "content/c.json": '{"title": "Sea", "slug": "see"}'}
    )
    site, expected = room.config.channels["site"], {"archive": "From the archive", "b": "Bee", "see": "Sea"}
    assert [site.live_titles(room.path / "data") for _ in range(2)] == [expected] * 2


def test_a_token_in_the_address_is_used_and_never_stored(room, host):
    repo = host.settings["repo"].replace("://", f"://x-access-token:{host.token}@")
    room.configure(channels={"site": {"kind": "site", "repo": repo}})
    published(room)
    stored = [file.read_bytes() for file in (room.path / "data/sites").rglob("*") if file.is_file()]
    assert room.states == ["published"]
    assert host.token not in str([stored, room.sql("TABLE channels"), room.sql("TABLE revisions")])


def test_a_misspelt_branch_is_never_created(room, host):
    room.configure(channels={"site": host.settings | {"branch": "mian"}})
    published(room)
    assert (room.states, 'no branch "mian"' in room.alerts[0]) == (["scheduled"], True)


@pytest.mark.parametrize(
    "keys", [{"repo": "--option"}, {"repo": "ext::program"}, {"repo": "site"}, {"path": "../up"}, {"branch": "+main"}]
)
def test_bad_settings_are_refused_by_name(room, keys):
    with pytest.raises(BadUsage, match=next(iter(keys))):
        room.configure(channels={"site": {"kind": "site", "repo": "git@example.com:news/site.git"} | keys})


def test_text_that_is_no_article_is_refused():
    assert Site.faults("# A\n\nB\n\nSlug: a") == []
    assert all(Site.faults(text) for text in ("A post", "# A\n\nB\n\nSlug: index", "# A\n\nB\n\nSlug: ../a"))


@pytest.mark.parametrize("status", ["draft", "publish"])
def test_wordpress_takes_the_same_article_with_its_label_and_credit(room, status):
    with FakeWordPress() as blog:
        room.configure(
            channels={"blog": blog.settings | {"format": "article", "include_link": False, "status": status}}
        )
        item = published(room, body="Ten <i>ships</i> [gallery] *sail*.", card=stock_photo(room))
        [post] = blog.posts.values()
        assert (post["title"], post["slug"]) == ("Port reopens after storm", "port-reopens-after-storm")
        assert post["content"].split("\n") == [
            "<p><strong>Ships move.</strong></p>",
            "<p><em>Drafted automatically, and reviewed by desk.</em></p>",
            "<p>Ten &lt;i&gt;ships&lt;/i&gt; &#091;gallery&#093; <em>sail</em>.</p>",
            '<p>Photo: <a href="https://photos.example/1">Ada Lens</a> (Pexels License)</p>',
        ]
        correct(room.db, room.config, EDITOR, item, "blog", room.posts[0].final_text.replace("Ten", "Nine"))
        room.publish()
        assert "Corrected on" in post["content"] and post["featured_media"] and call(room, "read").as_approved


def test_front_matter_reads_as_approved_and_holds_no_markup(room, host):
    plain = 'R&D\u00a0: "x < y" *now*  a_b [Update] {sic}'
    words = f"<dialog> {{{{ a }}}} [b](c) {plain} onload=d"
    cited = (Citation(words, 'https://gazette.example/"><b>'),)
    published(room, "Port", headline=words, standfirst=plain, tags=(words[:29],), sources=cited)
    page = host.page("content/port.md")
    [source], [tag] = page["sources"], page["tags"]
    assert (page["description"], source["url"]) == (plain, "https://gazette.example/%22%3E%3Cb%3E")
    for written, approved in ((page["title"], words), (source["name"], words), (tag, words[:29])):
        assert written.replace("\u2060", "") == approved
        assert not any(start in written for start in ("<d", "{{", "](", "onload="))
    assert call(room, "read").as_approved
