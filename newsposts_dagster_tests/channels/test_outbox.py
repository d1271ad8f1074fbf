from lxml import etree, html

from newsposts_dagster.actions.revise import edit
from newsposts_dagster_tests.newsroom import EDITOR


def test_the_page_and_the_feed_show_a_post_as_text(room):
    item = room.story()
    text = f"<script>alert(1)</script> & ]]> {room.item(item).link}"
    edit(room.db, room.config, EDITOR, item, {"box": text})
    room.decide(item)
    room.publish()
    folder = room.path / "data/outbox/box"
    assert etree.parse(folder / "feed.xml").findtext(".//{*}content") == text
    assert html.fromstring((folder / "index.html").read_bytes()).findtext(".//article/p") == text
