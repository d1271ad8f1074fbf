"""Peak memory of one `newsposts run` over eight stories with 24-megapixel images, and of a post with four.

python -m benchmarks.image_memory [CASE ...] [post]
"""

import io
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import PIL.Image
import psutil

from benchmarks.measuring import print_heading, print_row, scratch_home, total
from newsposts_dagster.runtime.home import Home
from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.mastodon import FakeMastodon
from newsposts_dagster_tests.fakes.model import FakeModel
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.fakes.x import FakeX
from newsposts_dagster_tests.newsroom import NEWSPOSTS, environment

TITLES = ("Port reopens", "Budget passes", "Puffins nest", "Rail strike", "Comet seen", "Tax cut", "Bees", "Chess")


def photo(kind: str, grain: int, mode: str = "RGB", smooth: bool = True, **options: object) -> Callable[[], bytes]:
    """6000 by 4000 pixels. A finer grain makes a larger file."""

    def make() -> bytes:
        size = (6000 // grain, 4000 // grain)
        noise = PIL.Image.frombytes("RGB", size, random.Random(0).randbytes(size[0] * size[1] * 3))
        scaling = PIL.Image.Resampling.BILINEAR if smooth else PIL.Image.Resampling.NEAREST
        noise.convert(mode).resize((6000, 4000), scaling).save(packed := io.BytesIO(), kind, **options)
        return packed.getvalue()

    return make


def blank(size: tuple[int, int], kind: str, **options: object) -> Callable[[], bytes]:
    def make() -> bytes:
        PIL.Image.new("RGBA", size).save(packed := io.BytesIO(), kind, **options)
        return packed.getvalue()

    return make


CASES = {
    "small": blank((1200, 630), "PNG"),
    "JPEG": photo("JPEG", 4, quality=92),
    "progressive JPEG": photo("JPEG", 6, quality=92, progressive=True, subsampling=0),
    "PNG": photo("PNG", 4, "RGBA", smooth=False, compress_level=1),
    "GIF": photo("GIF", 4, "L", smooth=False),
    "WebP": photo("WEBP", 4, method=0),
    "lossless WebP": photo("WEBP", 100, smooth=False, lossless=True, method=0),
    "AVIF": photo("AVIF", 4, speed=10),
    "WebP bomb": blank((6300, 6300), "WEBP", lossless=True),
}


def resident(process: psutil.Process) -> int:
    """Until a child has started its own program, the memory that it shows is its parent's."""
    parent = process.parent()
    return 0 if parent and parent.cmdline() == process.cmdline() else process.memory_info().rss


def peak_of(home: Home, *arguments: str | Path) -> int:
    """In MB, the resident memory of a command and its children, summed every 5 ms. Postgres is not counted."""
    env, peak, quiet = environment(NEWSPOSTS_HOME=str(home.path)), 0.0, subprocess.DEVNULL
    with subprocess.Popen([*NEWSPOSTS, *arguments], env=env, stdout=quiet, stderr=quiet) as run:
        process = psutil.Process(run.pid)
        while run.poll() is None:
            peak = max(peak, total([process], resident))
            time.sleep(0.005)
    return round(peak / 1e6)


def post_peaks(photos: list[bytes]) -> tuple[int, int]:
    """While a post with these is composed, and while it is sent to Bluesky, Mastodon and X."""
    with FakeBluesky() as sky, FakeMastodon() as toots, FakeX() as x:
        fakes = {"sky": sky, "toots": toots, "x": x}
        with scratch_home(channels={name: fake.settings for name, fake in fakes.items()}) as home:
            options = []
            for number, content in enumerate(photos):
                (file := home.path / f"photo{number}").write_bytes(content)
                options += ["--image", file, "--alt", "A quay"]
            composing = peak_of(home, "compose", "--text", "Port reopens", *options, "--as", "desk")
            with home.store.connect() as db:
                peak_of(home, "review", "approve", db.one(str, "SELECT item_hash FROM items"), "--as", "desk")
            sending = peak_of(home, "run")
        shown = [len(fake.details(post_id).images) for fake in fakes.values() for post_id in fake.live]
        if shown != [len(photos)] * len(fakes):
            raise RuntimeError(f"the posts have {shown} images")
    return composing, sending


def measure_post() -> None:
    print_heading("A post with four 24-megapixel photos", "Text alone, MB", "With them, MB", "Added, MB")
    photos = [photo("JPEG", grain, quality=92)() for grain in (4, 5, 6, 8)]
    for step, alone, with_them in zip(("Composing", "Sending"), post_peaks([]), post_peaks(photos), strict=True):
        print_row(step, alone, with_them, with_them - alone)


def measure(name: str, image: bytes) -> None:
    with FakeSite() as site, FakeModel() as model:
        for title in TITLES:
            site.article(site.publish(title), f"{title}, the council said on Monday.", image=image)
        channels = {"sky": {"kind": "bluesky", "handle": "a.example", "password": "unused", "url": site.url}}
        with scratch_home(sources=[site.feed_url()], first_poll=8, model=model.settings, channels=channels) as home:
            began = time.perf_counter()
            peak = peak_of(home, "run")
            seconds = time.perf_counter() - began
            with home.store.connect() as db:
                shown = db.first(
                    object, "SELECT count(*) FROM revisions WHERE content #>> '{sky,card,image}' IS NOT NULL"
                )
    print_row(name, len(image) / 1e6, peak, seconds, shown)


if __name__ == "__main__":
    asked = sys.argv[1:] or [*CASES, "post"]
    if cases := [case for case in asked if case != "post"]:
        print_heading("Image", "File, MB", "Peak, MB", "Seconds", "Images made")
    for case in cases:
        measure(case, CASES[case]())
    if "post" in asked:
        measure_post()
