import random
import re

from newsposts_dagster.rules import links

PIECES = ["www.", "a.Z", "utm_a=", "ref=rss", "%7e", *"aZ0.-///??&&=#:@;%~+ '[é"]


def test_the_quick_way_to_read_a_link_agrees_with_the_full_one(monkeypatch):
    draw = random.Random(0)
    given = ["http://" + "".join(draw.choices(PIECES, k=draw.randint(1, 8))) for _ in range(5000)]
    assert sum(bool(links._ORDINARY.fullmatch(link)) for link in given) > 300

    def read():
        return [
            ((url := links.absolute(link)), url and (links.canonical_url(url), links.clean_link(url))) for link in given
        ]

    quick = read()
    monkeypatch.setattr(links, "_ORDINARY", re.compile("(?!)"))
    assert quick == read()
