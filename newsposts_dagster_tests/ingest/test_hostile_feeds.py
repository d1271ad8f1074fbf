"""Each poll runs in a child process, whose peak memory is measured and whose heap is capped."""

import gzip
import itertools
import json
import subprocess
import sys
import time

import pytest

from newsposts_dagster_tests.clients.test_fetch import trickle
from newsposts_dagster_tests.fakes.server import Response

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the child's peak memory from /proc")

MOST_MB = 350
POLL = """
import json, pathlib, re, resource, sys, threading
threading.stack_size(1 << 20)
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
from newsposts_dagster.config import load_config
from newsposts_dagster.clients.http import fetch
from newsposts_dagster.core.database import Run, Store
from newsposts_dagster.ingest.poll import poll
fetch.Fetcher.get.__kwdefaults__["timeout"] = float(sys.argv[3])
home = pathlib.Path(sys.argv[1])
polled = poll(Store(sys.argv[2], home).connect(), load_config(home), Run("test", "2027-01-01-00:00"), everything=True)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) // 1024
print(json.dumps([polled.problems, polled.entries, peak]))
"""


def poll_in_child(room, names, timeout=8):
    room.configure(sources=[{"name": name, "url": room.site.feed_url(name)} for name in names])
    began = time.monotonic()
    done = subprocess.run([sys.executable, "-c", POLL, room.path, room.store.url, str(timeout)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    problems, entries, peak = json.loads(done.stdout)
    print(f"peak {peak} MB in {time.monotonic() - began:.1f} s")
    assert peak < MOST_MB
    return problems, entries


def feed(inside, doctype=""):
    return f'{doctype}<rss version="2.0"><channel><title>News</title>{inside}</channel></rss>'


def expanding(entities, used):
    return feed(f"<item><title>{used}</title><link>https://a.example/1</link></item>", f"<!DOCTYPE rss [{entities}]>")


def test_hostile_feeds_are_refused_in_bounded_memory_and_cost_no_other(room, site):
    laughs = '<!ENTITY a0 "ha">' + "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(10))
    wide = expanding(f'<!ENTITY a "{"x" * 100_000}">', "&a;" * 100_000)
    packed = gzip.compress(bytes(10_000_000))
    hostile = {
        "declared": (Response(b"<rss>", headers={"Content-Length": 50_000_001}), "larger than the limit of 50 MB"),
        "endless": (Response(itertools.repeat(b" " * 1_000_000)), "larger than the limit of 50 MB"),
        "bomb": (Response(packed * 200, headers={"Content-Encoding": "gzip"}), "larger than the limit of 50 MB"),
        "laughs": (expanding(laughs, "&a10;"), "XML entities"),
        "wide": (wide, "XML entities"),
        "wide16": (wide.encode("utf-16"), "XML entities"),
        "entries": (feed("<item/>" * 1_000_000), "the limit is 20,000"),
        "tags": (feed("<a/>" * 3_000_000), "tags or values"),
        "values": ('{"items":[' + "{}," * 3_000_000 + "{}]}", "tags or values"),
        "trickle": (Response(trickle()), "within 3 s"),
        "loop": (Response(b"", 302, {"Location": "/loop.xml"}), "more than 10 redirects"),
    }
    site.pages |= {f"/{name}.xml": page for name, (page, _) in hostile.items()}
    site.publish("Port reopens")
    problems, entries = poll_in_child(room, [*hostile, "news"], timeout=3)
    assert entries == 1
    assert {name: problems.get(name) for name, (_, why) in hostile.items() if why not in problems.get(name, "")} == {}


def test_many_large_feeds_at_once_stay_in_bounded_memory(room, site):
    """Together they are larger than the cap, and each sends half and pauses, so that all are under way at once."""
    item = (
        "<item><title>Episode {0}</title><link>https://a.example/{0}</link><description>Notes</description>{1}</item>"
    )
    body = feed("".join(item.format(number, f"<notes>{'word ' * 40_000}</notes>") for number in range(50))).encode()

    def halves():
        yield memoryview(body)[: len(body) // 2]
        time.sleep(2)
        yield memoryview(body)[len(body) // 2 :]

    names = [f"podcast{number}" for number in range(40)]
    site.pages |= {f"/{name}.xml": Response(halves()) for name in names}
    assert len(body) * len(names) > MOST_MB * 1024**2
    assert poll_in_child(room, names) == ({}, 50 * len(names))
