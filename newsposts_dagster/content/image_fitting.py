"""Verifies a stranger's image, turns it upright, strips its metadata, and shrinks it to what a platform takes.

A few bytes can ask a decoder for gigabytes or for minutes, or crash it. So images are decoded one at a time, each in
a process of its own with limits, and never in a run's.
"""

import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, NamedTuple

from newsposts_dagster.content.images import Image
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain

TIMEOUT = 60  # seconds; the worker limits its own processor time to far less

_WORKER = Path(__file__).with_name("image_worker.py")
_ONE_THREAD = {"VIPS_CONCURRENCY": "1", "MALLOC_ARENA_MAX": "1"}
_decoding = threading.Lock()


class Fitted(NamedTuple):
    image: Image
    width: int
    height: int


def fit_image(file: IO[bytes], most_bytes: int) -> Image:
    """A JPEG or a PNG, which every platform takes. Raises `Refused`."""
    return fit_and_measure(file, most_bytes).image


def fit_upload(file: IO[bytes], most_bytes: int) -> Image:
    """As `fit_image`, with the room that a phone's photo needs."""
    return fit_and_measure(file, most_bytes, "upload").image


def fit_and_measure(file: IO[bytes], most_bytes: int, job: str = "fit") -> Fitted:
    answer, content = _ask_worker(file, job, str(most_bytes))
    media_type, width, height = answer.split()
    return Fitted(Image(content, media_type), int(width), int(height))


class Inspected(NamedTuple):
    width: int
    height: int
    has_metadata: bool  # such as a place, or that it is to be shown turned


def inspect_jpeg(file: IO[bytes]) -> Inspected:
    """Raises `Refused` unless it is whole."""
    width, height, has_metadata = map(int, _ask_worker(file, "inspect")[0].split())
    return Inspected(width, height, bool(has_metadata))


def _ask_worker(file: IO[bytes], *job: str) -> tuple[str, bytes]:
    file.flush()
    os.lseek(file.fileno(), 0, os.SEEK_SET)  # `file.seek` may move only within its buffer
    command, env = [sys.executable, "-P", str(_WORKER), *job], os.environ | _ONE_THREAD
    try:
        with _decoding:
            done = subprocess.run(command, stdin=file, capture_output=True, env=env, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        raise Refused("it takes too long to decode") from None
    if done.returncode < 0:
        raise Refused("it takes too much time or memory to decode")
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Refused(f"it could not be decoded ({explain(last_words, 120)})")
    answer, _, body = done.stdout.partition(b"\n")
    if answer == b"refused":
        raise Refused(body.decode())
    return answer.decode(), body
