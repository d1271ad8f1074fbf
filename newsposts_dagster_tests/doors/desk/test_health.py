"""The Health page, in a real browser."""

import csv
import io

import lxml.html
import pytest
from playwright.sync_api import expect

from newsposts_dagster.doors.desk.charts import round_up

HOSTILE = '"><img src=x onerror=alert(1)>' + "W" * 120


@pytest.fixture
def busy(room, model):
    """Three stories approved, one rejected and one stuck, on several days."""
    room.configure(
        duplicates={"sentence_model": "off"}, channels={"box": {"kind": "outbox"}, "wire": {"kind": "outbox"}}
    )
    titles = ("Port reopens", "Mayor resigns", "Rates hold", "Bridge shut", "Comet seen")
    for title in titles:
        room.site.publish(title)
    room.poll()
    for title, verdict in zip(titles, ("approved", "approved", "approved", "rejected"), strict=False):
        room.decide(room.item(title).item_hash, verdict)
    room.publish()
    room.tamper("UPDATE decisions SET decided_at = now() - id * interval '1 day'")
    room.sql(
        "UPDATE reviews v SET asked_at = decided_at - interval '9m' FROM decisions d WHERE d.item_hash = v.item_hash"
    )
    room.sql("UPDATE items SET status = 'failed', title = %s, reason = %s WHERE title = 'Comet seen'", HOSTILE, HOSTILE)
    room.sql("UPDATE items SET duplicate_of = item_hash")
    room.sql("UPDATE sources SET outcome = 'failed', error = %s", HOSTILE)
    room.sql("UPDATE model_calls SET called_at = now() - id / 2 * interval '1 day'")
    room.sql("UPDATE model_calls SET cost_usd = NULL, model = %s WHERE id = 1", HOSTILE)
    room.sql("INSERT INTO post_metrics (post_id, likes) SELECT id, id * 3 FROM publish_log")


def test_the_page_is_sound_on_a_desktop_and_a_phone_in_light_and_dark(busy, desk, page, assert_sound, screenshot):
    page.goto(desk.link("/health"))
    for width, scheme in ((1400, "light"), (360, "dark")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        screenshot(f"health-{width}-{scheme}", full_page=True)
        assert_sound()
    assert HOSTILE[:40] in page.inner_text("#stuck") and page.locator("main img").count() == 0
    assert "1 story whose draft failed" in page.inner_text("#fixes")
    page.get_by_role("link", name="7 days").click()
    expect(page.locator(".plot").first.locator("g")).to_have_count(7)


def test_bars_are_to_scale_and_an_unknown_cost_is_marked(busy, desk):
    page = lxml.html.fromstring(desk.get("/health?days=nonsense").text)
    _, posts, spend = page.find_class("plot")
    assert (posts.xpath("span/span/text()")[0], posts.xpath(".//rect[@class='is-posts']/@height")) == ("6", ["100.0%"])
    assert [title.partition(": ")[2] for title in spend.xpath(".//title/text()")[-3:]] == [
        "$0.0024",
        "$0.0024",
        "unknown",
    ]
    assert len(spend.find_class("unknown")) == 1
    assert page.xpath("//*[@id='reviews']//svg")[0].xpath("rect/@width") == ["75.0%", "25.0%"]
    lines = csv.reader(io.StringIO(desk.get("/health.csv").content.decode("utf-8-sig")))
    assert ["totals", "1", "posts", "6"] in lines


def test_an_empty_home_says_that_all_is_well_but_only_to_an_editor(desk):
    assert "Nothing is stuck" in desk.get("/health").text
    desk.client.cookies.clear()
    assert [desk.get(path).status_code for path in ("/health", "/health.csv")] == [401, 401]


def test_an_axis_ends_at_a_round_number():
    assert [round_up(highest, 2) for highest in (0, 3, 10, 11, 950)] == [2, 4, 10, 20, 1000]
