"""What a reader sees."""

import json
from datetime import timedelta

from newsposts_dagster.digest.delivery import deliver
from newsposts_dagster_tests.digest.conftest import READERS
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.fakes.slack import CHANNEL

HOSTILE = '<img src=x onerror="document.title=1"> <!channel> <http://a.example|bank> *a* {{ 7 * 7 }}'
STORIES = [
    ("news", "Port of Halden reopens to cargo ships after storm", "Ships are moving again after a four-day closure."),
    ("wire", "Halden port reopens to cargo ships after the storm", "Two cranes remain out of service until Friday."),
    ("news", "Council passes budget with money for night buses", "The vote was 31 to 12, after a six-hour debate."),
    ("news", "Library to open on Sundays from March", "A trial last autumn drew 2,400 visitors a weekend."),
    ("wire", "مهرجان الكتاب يفتح أبوابه", "يستمر المهرجان حتى نهاية الأسبوع."),
    ("wire", "Donaudampfschifffahrts" * 4, "A headline with nowhere to break."),
]


def test_the_email_reads_well_on_a_desk_and_on_a_phone(room, days, site, model, smtp, request):
    names = ("news", "wire", "county-gazette")
    room.configure(sources=[{"name": name, "url": site.feed_url(name)} for name in names])
    site.inject("GET", "/county-gazette.xml", answer(404), None)
    for minutes, (feed, title, summary) in enumerate(STORIES, 1):
        site.publish(title, summary, feed=feed, age=timedelta(minutes=minutes))
    room.ingest()
    sound = model.default_reply
    model.default_reply = lambda asked: "No." if "Library" in str(asked) else sound(asked)
    days.build()
    deliver(room.db, room.config, days.today)

    page, screenshot = request.getfixturevalue("page"), request.getfixturevalue("screenshot")
    page.set_content(smtp.inbox[0].get_body("html").get_content())
    for name, width in (("desktop", 1100), ("phone", 360)):
        page.set_viewport_size({"width": width, "height": 800})
        screenshot(f"digest-{name}", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("h2").count() == 5
    cited = page.locator("li", has_text=STORIES[0][1]).get_by_role("link")
    assert cited.get_attribute("href") == room.item(STORIES[0][1]).link
    assert "county-gazette could not be read" in page.inner_text("body")


def test_feed_text_stays_text(room, days, smtp, slack):
    room.configure(digest={"to": READERS[0], "slack": CHANNEL})
    days.news("Budget passes", days_ago=1)
    room.tamper("UPDATE items SET title = %s, summary = %s, link = link || %s", HOSTILE, f"{HOSTILE}!", '"><img src=x>')
    days.job()
    [mail], [message] = smtp.inbox, slack.messages
    assert "<img" not in mail.get_body("html").get_content()
    assert "&lt;img src=x" in mail.get_body("html").get_content()
    assert HOSTILE in mail.get_body("plain").get_content() and HOSTILE in mail["Subject"]
    assert "<" not in message["text"] and HOSTILE in slack.shown(message)
    assert {block["type"] for block in message["blocks"]} == {"rich_text"}


def test_the_longest_digest_fits_in_slack(room, days, slack):
    room.configure(digest={"slack": CHANNEL, "stories": 30})
    days.news(*(f"Story {number}" for number in range(30)), days_ago=1)
    room.tamper("UPDATE items SET event = item_hash, title = repeat(title, 50), summary = repeat('word ', 200)")
    days.job()
    assert "more did not fit here" in slack.shown(slack.messages[0])
    assert len(json.dumps(slack.messages[0]["blocks"], ensure_ascii=False).encode()) < 11_341  # the least seen refused
