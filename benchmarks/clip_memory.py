"""The memory that a large clip adds to each step, on Linux: python -m benchmarks.clip_memory"""

import argparse
import hashlib
import multiprocessing
import os
import re
import socket
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.campaign.rounds import scratch_room
from newsposts_dagster.config import load_config
from newsposts_dagster.core.database import Store
from newsposts_dagster.doors.desk.server import serve_desk
from newsposts_dagster.ingest.manual.clips import Offer, submit_clips
from newsposts_dagster.publishing.dispatcher import dispatch
from newsposts_dagster.runtime.home import Home
from newsposts_dagster_tests.channels.clipped import MP4
from newsposts_dagster_tests.fakes.facebook_video import FakeFacebookVideo
from newsposts_dagster_tests.fakes.instagram import FakeInstagram
from newsposts_dagster_tests.fakes.youtube import FakeYouTube


def _submit(home: Home, file: str) -> None:
    with home.store.connect() as db:
        submit_clips(db, home.config, [Offer(Path(file), "A clip")], "desk")


def _send(home: Home, name: str) -> None:
    """With the desk in this process, since it is the desk that streams to Instagram."""
    with serve_desk(lambda: home, urlsplit(home.config.public_url).port, ""):
        dispatch(home.store, home.config, [name], skip_backoff=True)


def _peak(step: Callable[[Home, str], None], path: Path, url: str, subject: str) -> tuple[float, float]:
    """The process's peak resident megabytes, and the step's seconds."""
    began = time.perf_counter()
    step(Home(path, load_config(path), Store(url, path / "data")), subject)
    kibibytes = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    return kibibytes * 1024 / 1e6, time.perf_counter() - began


def _write_clip(path: Path, megabytes: int) -> str:
    with path.open("w+b") as file:
        file.write(MP4)
        file.writelines(os.urandom(1_000_000) for _ in range(megabytes))
        file.seek(0)
        return hashlib.file_digest(file, "sha256").hexdigest()


def measure(megabytes: int) -> dict[str, tuple[float, float]]:
    """Each step runs in a new process, apart from Postgres and the fakes."""
    with (
        scratch_room() as room,
        FakeYouTube() as youtube,
        FakeInstagram() as instagram,
        FakeFacebookVideo() as facebook,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        with socket.create_server(("127.0.0.1", 0)) as free:
            public_url = f"http://127.0.0.1:{free.getsockname()[1]}"
        fetching = instagram.settings | {"timeout": "10m"}  # the fake fetches the file before it answers
        channels = {"YouTube": youtube.settings, "Instagram": fetching, "Facebook": facebook.settings}
        room.configure(public_url=public_url, channels=channels)
        digest = _write_clip(file := room.path / "clip.mp4", megabytes)
        peaks = {"Submit": pool.submit(_peak, _submit, room.path, room.store.url, str(file)).result()}
        room.poll()
        room.decide(room.item("A clip").item_hash)
        for name in channels:
            peaks[name] = pool.submit(_peak, _send, room.path, room.store.url, name).result()
        arrived = [
            each["digest"] for held in (youtube.videos, instagram.posts, facebook.posts) for each in held.values()
        ]
        assert (room.states, arrived) == (["published"] * 3, [digest] * 3), room.posts
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1074, help="default: 1 GiB")
    megabytes = parser.parse_args().megabytes
    small, large = measure(1), measure(megabytes)
    print(f"| Step | Peak MB, 1 MB clip | Peak MB, {megabytes:,} MB clip | Added MB | Seconds |\n|---|--:|--:|--:|--:|")
    for step, (peak, seconds) in large.items():
        print(f"| {step} | {small[step][0]:.0f} | {peak:.0f} | {peak - small[step][0]:.0f} | {seconds:.0f} |")


if __name__ == "__main__":
    main()
