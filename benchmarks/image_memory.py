"""Peak memory of one `newsposts run` over eight stories with 24-megapixel images.

python -m benchmarks.image_memory [CASE ...]
"""

import io
import random
import subprocess
import sys
import time
from collections.abc import Callable

import PIL.Image
import psutil

from benchmarks.measuring import print_heading, print_row, scratch_home, total
from newsposts_dagster_tests.fakes.model import FakeModel
from newsposts_dagster_tests.fakes.site import FakeSite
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


def measure(name: str, image: bytes) -> None:
    """The resident memory of the run and its children, summed every 5 ms. Postgres is not counted."""
    with FakeSite() as site, FakeModel() as model:
        for title in TITLES:
            site.article(site.publish(title), f"{title}, the council said on Monday.", image=image)
        channels = {"sky": {"kind": "bluesky", "handle": "a.example", "password": "unused", "url": site.url}}
        with scratch_home(sources=[site.feed_url()], first_poll=8, model=model.settings, channels=channels) as home:
            env, peak, began = environment(NEWSPOSTS_HOME=str(home.path)), 0.0, time.perf_counter()
            with subprocess.Popen(
                [*NEWSPOSTS, "run"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as run:
                process = psutil.Process(run.pid)
                while run.poll() is None:
                    peak = max(peak, total([process], resident))
                    time.sleep(0.005)
            seconds = time.perf_counter() - began
            with home.store.connect() as db:
                shown = db.first(
                    object, "SELECT count(*) FROM revisions WHERE content #>> '{sky,card,image}' IS NOT NULL"
                )
    print_row(name, len(image) / 1e6, round(peak / 1e6), seconds, shown)


if __name__ == "__main__":
    print_heading("Image", "File, MB", "Peak, MB", "Seconds", "Images made")
    for case in sys.argv[1:] or CASES:
        measure(case, CASES[case]())
