"""Short runs of the real stages against the fakes. Each returns, as text, what a reader, editor or service got."""

import base64
import json
from contextlib import closing
from datetime import timedelta
from urllib.parse import unquote

import httpx

from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.clients.mail.send import examine_email
from newsposts_dagster.core.clock import now
from newsposts_dagster.doors.desk.server import serve_desk
from newsposts_dagster.drafting.articles.markdown_file import read_article_file
from newsposts_dagster.drafting.articles.submit import submit_article
from newsposts_dagster.ingest.poll import poll
from newsposts_dagster.publishing.audit import audit
from newsposts_dagster.publishing.connect import connect
from newsposts_dagster.publishing.metrics import collect_metrics
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.alerts import raise_alert
from newsposts_dagster.store.retention import prune
from newsposts_dagster_tests.channels.clipped import approved_clip, come_back, serving_files
from newsposts_dagster_tests.channels.written import drafted
from newsposts_dagster_tests.digest.conftest import Days, sound_reply
from newsposts_dagster_tests.doors.desk.conftest import DAGSTER, ServedDesk
from newsposts_dagster_tests.drafting.articles import SUMMARY, TITLE, answer
from newsposts_dagster_tests.fakes.git_host import git
from newsposts_dagster_tests.fakes.googlenews import FakeGoogleNews
from newsposts_dagster_tests.fakes.mail import FakeResend, SmtpServer
from newsposts_dagster_tests.fakes.model import FakeModel
from newsposts_dagster_tests.fakes.photos import FakePhotos
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.fakes.server import drop_after, stall
from newsposts_dagster_tests.fakes.slack import CHANNEL, FakeSlack
from newsposts_dagster_tests.newsroom import EDITOR, EDITOR_ID

BRIDGE = ("Harbour bridge closed after ship strike", "Ship hits harbour bridge, forcing closure")
BAKERY = {
    "headline": "Bakery wins bread prize",
    "slug": "bread",
    "standfirst": "A rye loaf came first.",
    "body": "The judges liked its crust.",
    "source.passages": ["A rye loaf came first"],
}


def merged(base, over):
    both = isinstance(base, dict) and isinstance(over, dict)
    return base | {key: merged(base.get(key), value) for key, value in over.items()} if both else over


def received(fake):
    """Every request, with JSON as Python writes it, so that a case need not know about spaces and escapes."""

    def body(request):
        try:
            return str(json.loads(request.body))
        except ValueError:
            return unquote(request.body[:5000].decode(errors="replace").replace("+", " "))

    return "\n".join(
        f"{each.method} {each.path} {each.query} {dict(each.headers)} {body(each)}" for each in fake.requests
    )


class Scene:
    """`keys` are a case's settings, for the section that it names, such as `review` or `channels.mastodon`."""

    def __init__(self, room, stack, section, keys):
        self.room, self.use, self.keys = room, stack.enter_context, keys
        self.section, _, self.kind = section.partition(".")
        room.configure(duplicates={"sentence_model": "off"})

    def configure(self, **sections):
        """The scene's own sections, and then the case's keys over them."""
        written = self.room.written | sections
        if self.section == "channels":
            written["channels"] = {name: merged(keys, self.keys) for name, keys in written["channels"].items()}
        elif self.section == "sources":
            written["sources"] = [written["sources"][0] | self.keys, *written["sources"][1:]]
        else:
            written = merged(written, {self.section: self.keys} if self.section else self.keys)
        self.room.configure(**written)

    def _outcomes(self):
        rows = self.room.sql("SELECT title, status, reason, duplicate_of FROM items ORDER BY title")
        stories = [f"{r.title}: {r.status}{' flagged' * bool(r.duplicate_of)} ({r.reason})" for r in rows]
        return "\n".join([*stories, *(f"post {post.state}: {post.final_text}" for post in self.room.posts)])

    # Channels

    def _platform(self):
        return self.use(PLATFORMS[self.kind]())

    def _publish(self, fake):
        if fake.takes_clips:
            self.use(serving_files(self.room))
            approved_clip(self.room)
            for _ in range(3):
                come_back(self.room)
        else:
            self.room.approved()
            self.room.publish()
        [text] = fake.texts
        return f"posted <{text}>\n{received(fake)}"

    def posted(self):
        fake = self._platform()
        self.configure(channels={"out": fake.settings}, public_url=self.room.site.url)
        return self._publish(fake)

    def posted_by_a_model(self):
        """The model first writes three hashtags, and then two."""
        model, fake = self.use(FakeModel()), self._platform()
        tags, sound = iter([" #Port #Storm #Ships", " #Port #Storm"]), model.default_reply

        def reply(asked):
            added = next(tags)
            return {key: text and f"Port reopens after storm{added}" for key, text in sound(asked).items()}

        model.default_reply = reply
        self.configure(channels={"out": fake.settings}, model=model.settings)
        return f"{self._publish(fake)}\n{received(model)}"

    def posted_after_signing_in(self):
        fake = self._platform()
        fake.grantable |= set(self.keys.get("extra_scopes", "").split())
        self.configure(channels={"out": fake.app_settings}, public_url=self.room.site.url)
        room = self.room
        connect(
            room.store,
            room.db,
            "out",
            room.config.channels["out"],
            lambda to: httpx.get(to.page.url).headers["location"],
        )
        return self._publish(fake)

    def posted_past_a_stall(self):
        fake = self._platform()
        self.configure(channels={"out": fake.settings})
        self.room.approved()
        fake.inject(*fake.publishing, stall(2))
        self.room.publish(skip_backoff=False)
        return self._outcomes()

    def looked_up(self):
        fake = self._platform()
        self.configure(channels={"out": fake.settings})
        self.room.approved()
        fake.inject(*fake.publishing, drop_after)
        self.room.publish()
        self.room.let_requests_land()
        self.room.publish()
        return received(fake)

    def second_post(self):
        self.configure()
        for title in ("Port reopens", "Rail strike ends"):
            self.room.approved(title, "")
            self.room.publish()
        return "\n".join(f"{post.state} <{post.final_text}>" for post in self.room.posts)

    def read_back(self):
        """Two hours after a post."""
        self.configure(channels={"out": {"kind": "outbox"} if self.kind == "outbox" else self._platform().settings})
        self.room.decide(drafted(self.room))
        self.room.publish()
        self.room.tamper(
            "UPDATE publish_log SET sent_at = sent_at - %s, published_at = published_at - %s", *[timedelta(hours=2)] * 2
        )
        measured, audited = (stage(self.room.store, self.room.config) for stage in (collect_metrics, audit))
        return (
            f"measured {[each.read for each in measured.values()]}, audited {[each.read for each in audited.values()]}"
        )

    def _site(self, fake, script):
        model, photos = self.use(FakeModel()), self.use(FakePhotos("pexels"))
        model.script = script
        self.configure(channels={"out": fake.settings}, model=model.settings, articles={"photos": photos.settings})
        return model

    def _read_site(self, fake):
        if self.kind == "wordpress":
            return str(list(fake.posts.values()))
        log = git(fake.repo, "log", "--all", "--patch", "--format=%an <%ae> %D %s")
        return log.decode(errors="replace")

    def article(self):
        self.kind = self.kind or "site"
        model = self._site(fake := self._platform(), [answer()])
        if branch := self.keys.get("branch"):
            git(fake.repo, "branch", branch, "main")
        if user := self.keys.get("user"):
            fake._accepted = "Basic " + base64.b64encode(f"{user}:{fake.token}".encode()).decode()
        self.room.approved(TITLE, SUMMARY)
        self.room.publish()
        return f"{self._read_site(fake)}\nat {self.room.posts[0].url}\n{received(model)}"

    def articles_of_every_label(self):
        """One is approved, corrected and retracted, one lapses, and a person wrote the third."""
        room, fake = self.room, self._platform()
        self._site(fake, [answer(), answer(**BAKERY)])
        item = room.approved(TITLE, SUMMARY)
        room.publish()
        correct(room.db, room.config, EDITOR, item, "out", room.posts[0].final_text.replace("said", "says"))
        room.publish()
        seen = self._read_site(fake)
        retract(room.db, room.config, EDITOR, item)
        room.story(BAKERY["headline"], f"{BAKERY['standfirst']} {BAKERY['body']}")
        room.tamper("UPDATE reviews SET deadline = now() WHERE asked_at IS NOT NULL")
        room.settle()
        (letter := room.path / "letter.md").write_text("# Letter from the quay\n\nI was there.\n\nIt rained.\n")
        submit_article(room.db, room.config, read_article_file(letter), "desk")
        room.decide(room.item("Letter from the quay").item_hash)
        room.publish()
        return seen + self._read_site(fake)

    # Sources

    def polled(self, fake):
        """Three stories, with 1, 10 and 100 points."""
        service = self.use(fake())
        for points in (1, 10, 100):
            service.publish(f"Story {points}", points)
        self.configure(sources=[service.settings])
        self.room.poll()
        return f"{self._outcomes()}\n{received(service)}"

    def polled_past_a_page(self, fake):
        service = self.use(fake())
        service.fill(service.page_size + 1)
        self.configure(sources=[service.settings])
        poll(self.room.db, self.room.config, self.room.live_run(), everything=True)
        self.room.tamper("UPDATE sources SET polled_at = now() - interval '3 minutes'")
        pages = len(service.listings)
        poll(self.room.db, self.room.config, self.room.live_run(), everything=False)
        return f"pages: {pages}; again after 3 minutes: {len(service.listings) > pages}"

    def googled(self):
        google = self.use(FakeGoogleNews())
        google.publish("Port reopens", f"{self.room.site.url}/port")
        self.configure(sources=[google.settings], trusted_hosts=["127.0.0.1"])
        self.room.poll()
        return f"{self._outcomes()}\n{received(google)}"

    def polled_again(self):
        """Three minutes after the first time."""
        self.configure()
        self.room.ingest()
        self.room.site.publish("Port reopens")
        self.room.tamper("UPDATE sources SET polled_at = now() - interval '3 minutes'")
        poll(self.room.db, self.room.config, self.room.live_run(), everything=False)
        return f"{len(self.room.site.calls('GET', '/news.xml'))} requests"

    def stories(self):
        """A new one, one of three hours, and one of two days."""
        self.configure()
        for title, hours in (("Old ferry sold", 48), ("Rail deal agreed", 3), ("Port reopens", 0.1)):
            self.room.site.publish(title, age=timedelta(hours=hours))
        self.room.poll()
        return self._outcomes()

    def two_feeds(self):
        """Each has one story."""
        site = self.room.site
        self.configure(sources=[{"name": feed, "url": site.feed_url(feed)} for feed in ("news", "sport")])
        site.publish("Port reopens")
        site.publish("Rovers win", feed="sport")
        self.room.poll()
        return self._outcomes()

    def repeated(self, titles=BRIDGE, days_apart=0):
        self.configure(max_age="30d")
        self.room.story(titles[0], "", age=timedelta(days=days_apart, minutes=5))
        self.room.story(titles[1], "")
        return self._outcomes()

    # The model

    def asked(self):
        model = self.use(FakeModel())
        model.cap_field = self.keys.get("max_tokens_field", model.cap_field)
        self.configure(model=model.settings)
        self.room.story()
        return f"{self._outcomes()}\n{received(model)}"

    def asked_elsewhere(self):
        """The first server and the second's first model are down, and no reply names a cost."""
        first, second = self.use(FakeModel()), self.use(FakeModel())
        first.broken = second.broken = {"test/first"}
        completion, second.cap_field = second.completion, "max_completion_tokens"

        def free(*arguments):
            del (reply := completion(*arguments)).body["usage"]["cost"]
            return reply

        second.completion, self.keys = free, {"endpoints": [second.settings | self.keys["endpoints"][0]]}
        self.configure(model=first.settings)
        self.room.story()
        [(cost,)] = self.room.sql("SELECT sum(cost_usd) FROM model_calls")
        return f"{self._outcomes()}\n{received(second)}\ncost {float(cost):g}"

    def asked_past_a_stall(self):
        model = self.use(FakeModel())
        model.inject("POST", ".*", stall(2))
        self.configure(model=model.settings)
        self.room.approved()
        return str(self.room.sql("SELECT content FROM revisions"))

    # Editors and the digest

    def cards(self):
        slack = self.use(FakeSlack())
        self.configure(slack=slack.settings)
        self.room.story()
        slack.react(slack.cards[0], EDITOR_ID)
        shown = slack.shown(slack.cards[0])
        self.room.settle()
        return f"in {slack.cards[0]['channel']}: {shown}\n{self._outcomes()}"

    def digest(self, way="smtp"):
        days, slack, model = Days(self.room), self.use(FakeSlack()), self.use(FakeModel())
        mail = self.use(SmtpServer(self.room.path) if way == "smtp" else FakeResend())
        model.default_reply = sound_reply
        digest = {"to": "ann@reader.example", "slack": CHANNEL}
        self.configure(email=mail.settings(), digest=digest, slack=slack.settings, model=model.settings)
        days.news("Budget passes", "Mayor resigns", days_ago=1)
        summary = days.job().summary
        letters = "\n".join(map(str, mail.inbox))
        return f"{summary}\n{letters}\nin Slack: {[each['channel'] for each in slack.messages]}\n{received(model)}"

    def mailed_past_a_stall(self):
        resend = self.use(FakeResend())
        resend.inject("GET", ".*", stall(2), times=None)
        self.configure(email=resend.settings())
        return str(list(examine_email(self.room.config)))

    def alerted(self):
        slack = self.use(FakeSlack())
        self.configure(slack=slack.settings)
        raise_alert(self.room.db, "test", "The roof leaks")
        self.room.settle()
        return "\n".join(f"in {each['channel']}: {each['text']}" for each in slack.messages)

    def at_the_desk(self):
        self.configure()
        home = Home(self.room.path, self.room.config, self.room.store)
        desk = ServedDesk(self.room, self.use(serve_desk(lambda: home, 0, DAGSTER)))
        return self.use(closing(desk.client)).get("/").text

    def unanswered(self):
        self.configure()
        self.room.story()
        self.room.settle()
        return self._outcomes()

    def pruned(self):
        """Three days after a post."""
        self.configure()
        self.room.approved()
        self.room.publish()
        return str(prune(self.room.db, self.room.config, now() + timedelta(days=3)))
