"""Review by email, through a real SMTP server."""

import base64
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import lxml.html
import pytest

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.operate import mail_sign_in
from newsposts_dagster.actions.revise import edit
from newsposts_dagster.content.images import load_image
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import BadUsage, Outage, Refused
from newsposts_dagster.core.secret_key import link_tokens
from newsposts_dagster.doors.desk.server import serve_desk
from newsposts_dagster.doors.slack.review_pass import collect_decisions
from newsposts_dagster.messaging import routes
from newsposts_dagster.review.email import messages
from newsposts_dagster.review.email.sending import mail_reviews
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster.runtime.home import Home
from newsposts_dagster_tests.drafting.articles import add_site
from newsposts_dagster_tests.fakes.mail import FakeResend, SmtpServer
from newsposts_dagster_tests.fakes.photos import FakePhotos
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import EDITOR
from newsposts_dagster_tests.review.slack_scenes import stored_picture

PUBLIC = "http://127.0.0.1:9/desk"
DESK, NIGHT = "desk@news.example", "night@news.example"
EDITORS = [
    {"name": "desk", "email": DESK, "email_reviews": True},
    {"name": "night", "email": NIGHT, "email_reviews": True},
    {"name": "boss", "email": "boss@news.example"},
]


@pytest.fixture
def smtp(room, tmp_path):
    with SmtpServer(tmp_path) as server:
        room.configure(
            email=server.settings(), public_url=PUBLIC, editors=EDITORS[:1], duplicates={"sentence_model": "off"}
        )
        yield server


def drafted(room, title="Port reopens after storm", summary="Ships are moving again."):
    room.site.publish(title, summary)
    room.ingest()
    room.draft()


def ask(room, **options):
    return ask_editors(room.db, room.config, store=room.store, **options)


def deadlines(room):
    return [review.deadline for review in open_reviews(room.db)]


def body(message, form="plain"):
    return message.get_body([form]).get_content().replace("\r\n", "\n")


def link_in(message):
    return re.search(r"\S+/signin\?token=\S+", body(message))[0]


def signs_in(room, message):
    return link_tokens(room.store, room.db).read(link_in(message).partition("token=")[2])


def test_each_editor_who_opted_in_gets_the_exact_texts_flags_and_deadline_once(room, smtp):
    room.configure(editors=EDITORS, channels={"a": {"kind": "outbox"}, "b": {"kind": "outbox", "like": "mastodon"}})
    drafted(room)
    title = '<img src="x"> & Café\r\nBcc: thief@news.example {{ link }}'
    room.sql("UPDATE items SET title = %s, duplicate_of = item_hash, duplicate_reason = 'same words'", title)
    assert (ask(room), ask(room), smtp.recipients) == (1, 0, [DESK, NIGHT])
    [review] = open_reviews(room.db)
    for message, editor in zip(smtp.inbox, ("desk", "night"), strict=True):
        page = lxml.html.fromstring(body(message, "html"))
        assert signs_in(room, message) == [editor, f"/story/{review.item_hash}"]
        assert page.xpath("//@href | //@src") == [link_in(message)] and link_in(message).startswith(f"{PUBLIC}/signin")
        assert message["Bcc"] is None and message["Subject"].startswith('Review: <img src="x"> & Café Bcc')
        for words in (body(message), page.text_content()):
            assert all(words.count(draft.text) == 2 for draft in review.drafts.values())
            assert "Possible duplicate" in words and f"Decide by {review.deadline:%a}" in words

    edit(room.db, room.config, EDITOR, review.item_hash, {"a": f"Now <b>99</b> ships {review.link}"})
    ask(room)
    [finding] = open_reviews(room.db)[0].drafts["a"].remarks
    assert smtp.recipients == [DESK, NIGHT] * 2 and finding in body(smtp.inbox[-1])
    assert "Now &lt;b&gt;99" in body(smtp.inbox[-1], "html")


def test_an_email_shows_replies_images_and_the_warning_and_owns_up_to_an_image_it_lacks(room, smtp, monkeypatch):
    images = [stored_picture(room, 1, "A <b>box</b>"), stored_picture(room, 2)]
    first, second = (load_image(room.db, image.digest).content for image in images)
    room.compose(replies=["Bring ID."], images=images, warning="Politics")
    ask(room)
    [message] = smtp.inbox
    page = lxml.html.fromstring(body(message, "html"))
    inline = {f"cid:{part['Content-ID'][1:-1]}": part.get_content() for part in message.walk() if part["Content-ID"]}
    assert [inline[source] for source in page.xpath("//@src")] == [first, second]
    for words in (body(message), page.text_content()):
        assert all(part in words for part in ("Bring ID.", "Politics", "A <b>box</b>", "(no alt text)"))
        assert "in this email" not in words

    monkeypatch.setattr(messages, "MOST_IMAGE_BYTES", len(first))
    with FakeResend() as resend:
        room.configure(email=resend.settings())
        room.compose("Polls close at ten.", images=images)
        ask(room)
    [sent] = resend.inbox
    [attached] = sent["attachments"]
    assert (base64.b64decode(attached["content"]), f'"cid:{attached["content_id"]}"' in sent["html"]) == (first, True)
    assert "Image 2 is not in this email" in sent["html"] and "Not every image" in sent["text"]


def test_runs_at_once_send_each_email_once(room, smtp):
    room.configure(editors=EDITORS)
    for title in ("Port reopens", "Mayor resigns"):
        drafted(room, title)

    def run(_):
        with room.store.connect() as db:
            return mail_reviews(room.store, db, room.config)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(run, range(4))) == 2
    assert smtp.recipients == [DESK, NIGHT] * 2


TICK = """if True:
    import dagster as dg
    from newsposts_dagster.definitions import defs
    with dg.build_sensor_context(resources=defs.resources) as context:
        print(defs.resolve_sensor_def("review_email_sensor")(context).skip_message)"""


def test_the_sensor_sends_what_a_pass_without_the_key_left_unasked(room, smtp):
    drafted(room)
    assert (ask_editors(room.db, room.config), deadlines(room)) == (0, [None])
    assert "Asked for 1 decision" in room.cli("exec", "--", sys.executable, "-c", TICK).stdout
    assert smtp.recipients == [DESK] and all(deadlines(room))


def test_opening_the_link_shows_the_story_and_decides_nothing(room, smtp):
    with serve_desk(lambda: Home(room.path, room.config, room.store), 0, PUBLIC) as url:
        room.configure(public_url=url)
        drafted(room)
        ask(room)
        for method in ("HEAD", "GET", "GET"):  # a scanner, and then the editor
            opened = httpx.request(method, link_in(smtp.inbox[0]), follow_redirects=True)
    assert opened.status_code == 200 and "Port reopens after storm" in opened.text
    assert (room.sql("SELECT * FROM decisions"), len(open_reviews(room.db))) == ([], 1)


def test_an_outage_loses_nothing_and_starts_no_clock(room, smtp):
    room.configure(email=smtp.settings(password="not-the-password"))
    for title in ("Port reopens", "Mayor resigns"):
        drafted(room, title)
    with pytest.raises(Outage, match="refused the sign-in"):
        ask(room)
    assert deadlines(room) == [None, None] and "not reaching desk" in room.alerts[0]
    room.configure(email=smtp.settings())
    assert ask(room, may_block=False) == 1  # the one that failed waits its turn
    assert (ask(room), len(smtp.inbox), room.alerts) == (1, 2, [])
    assert all(deadline > now() + timedelta(hours=3.9) for deadline in deadlines(room))


def test_a_card_in_slack_starts_the_clock_while_mail_is_down(room, smtp, slack):
    smtp.script = ["451 Try later"]
    drafted(room)
    with pytest.raises(Outage):
        ask(room)
    [deadline] = deadlines(room)
    ask(room)
    assert deadline and (len(slack.cards), smtp.recipients, deadlines(room)) == (1, [DESK], [deadline])


def test_a_bad_address_or_message_holds_up_no_other(room, smtp):
    room.configure(editors=EDITORS)
    smtp.unknown, smtp.script = {DESK}, ["554 Looks like spam"]
    for title in ("Port reopens", "Mayor resigns"):
        drafted(room, title)
    with pytest.raises(Outage):
        ask(room)
    assert ask(room) == 2
    assert [message["Subject"] for message in smtp.inbox] == ["Review: Mayor resigns", "Review: Port reopens"]
    assert smtp.recipients == [NIGHT] * 2 and "not reaching desk: " in room.alerts[0]


@pytest.mark.parametrize("fault", ["lost reply", "crash"])
def test_an_email_that_may_have_gone_is_reported_and_not_sent_again(room, smtp, monkeypatch, fault):
    drafted(room)
    if fault == "crash":
        send = routes.send_email
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(routes, "send_email", lambda *given: (send(*given), 1 / 0))
            ask(room)
    else:
        smtp.script = ["drop"]
    assert (ask(room), ask(room), smtp.recipients, deadlines(room)) == (0, 0, [DESK], [None])
    [notice] = room.alerts
    assert "may not have reached desk" in notice


def test_resend_is_asked_again_under_the_same_key(room, smtp):
    with FakeResend() as resend:
        room.configure(email=resend.settings())
        resend.inject("POST", "/emails", answer(500))
        drafted(room)
        with pytest.raises(Outage):
            ask(room)
        stored = str(room.sql("SELECT * FROM messages"))
        assert (ask(room), ask(room), len(resend.inbox), room.alerts) == (1, 0, 1, [])
        first, second = resend.calls("POST", "/emails")
    assert (first.data, first.headers["Idempotency-Key"]) == (second.data, second.headers["Idempotency-Key"])
    assert re.search(r"token=(\S+)", first.data["text"])[1] not in stored


def test_nothing_is_sent_outside_review_hours_or_after_the_decision(room, smtp):
    for title in ("Port reopens", "Mayor resigns"):
        drafted(room, title)
    room.configure(review={"hours": f"{now() + timedelta(days=3):%a} 08:00-18:00"})
    assert (ask(room), smtp.inbox, deadlines(room)) == (0, [], [None, None])
    room.decide(room.item("Port reopens").item_hash)
    room.configure(review={})
    assert (ask(room), [message["Subject"] for message in smtp.inbox]) == (1, ["Review: Mayor resigns"])


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"public_url": None}, "email_reviews.*needs `public_url`"),
        ({"email": None}, "needs an `email` section"),
        ({"editors": [{"name": "desk", "email_reviews": True}]}, "needs the editor's `email` address"),
        ({"editors": [{"name": "desk", "email": f"{DESK}, {NIGHT}"}]}, "must be one email address"),
    ],
)
def test_the_config_refuses_what_could_not_be_sent(room, smtp, change, complaint):
    with pytest.raises(BadUsage, match=complaint):
        room.configure(**change)


def test_a_sign_in_link_goes_to_its_editor_alone(room, smtp):
    room.configure(editors=[*EDITORS, {"name": "temp"}])
    assert room.cli("signin", "boss", "--email").stdout == "Sent a link to boss@news.example.\n"
    assert smtp.recipients == ["boss@news.example"]
    assert signs_in(room, smtp.inbox[0]) == ["boss", "/"]
    for name, complaint in (("temp", "`email` address"), ("bos", "not an editor")):
        with pytest.raises(Refused, match=complaint):
            mail_sign_in(room.db, room.config, Actor("command line", name), room.store)


def test_one_pass_of_the_command_sends_the_email(room, smtp):
    room.site.publish("Port reopens")
    room.cli("run")
    assert smtp.recipients == [DESK] and all(deadlines(room))


def test_an_article_lapses_only_once_its_email_has_said_so(room, smtp):
    add_site(room)
    site = room.written["channels"]["site"] | {"on_timeout": "publish_labelled", "grace": "0s"}
    with FakePhotos("pexels") as photos:
        room.configure(channels={"site": site}, review={"timeout": "0.000001s"}, articles={"photos": photos.settings})
        drafted(room)
    ask_editors(room.db, room.config)
    collect_decisions(room.db, room.config)
    assert room.posts == []
    ask(room)
    for form in ("plain", "html"):
        said = body(smtp.inbox[0], form)
        assert all(words in said for words in ("publishes itself on site", "# Port reopens", "Ada Lens on Pexels"))
    collect_decisions(room.db, room.config)
    assert [post.decision for post in room.posts] == ["lapse"]


def test_a_folded_repeat_needs_no_terminal(room, smtp):
    drafted(room)
    room.site.publish("Harbour is open", "Boats sail.")
    room.ingest()
    first = room.item("Port reopens after storm").item_hash
    room.sql("UPDATE items SET status = 'filtered', folded_into = %s WHERE item_hash <> %s", first, first)
    ask(room)
    for words in (body(smtp.inbox[0]), body(smtp.inbox[0], "html")):
        assert "Harbour is open" in words and "use its button at the desk" in words and "reopen " not in words
