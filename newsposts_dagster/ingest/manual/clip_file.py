"""Tells what a submitted file is, by its first bytes and never by its name."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from newsposts_dagster.content.image_fitting import fit_and_measure, inspect_jpeg
from newsposts_dagster.content.images import Image
from newsposts_dagster.content.media import Media
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line

LARGEST_PHOTO = 4_000_000  # bytes, of one that is written anew

_SIGNATURES = {
    rb"\xff\xd8\xff": "image/jpeg",
    rb"....ftypqt  |\x00...(?:moov|mdat|wide)": "video/quicktime",
    rb"....ftyp(?!hei|hev|mif1|msf1|avi[fs]|M4[ABP] |crx )": "video/mp4",  # photos and audio use this container too
    rb"\x1a\x45\xdf\xa3.*webm": "video/webm",
    rb"\x1a\x45\xdf\xa3.*matroska": "video/x-matroska",
    rb"RIFF....AVI ": "video/x-msvideo",
}


@dataclass(frozen=True)
class ClipFile:
    path: Path
    media_type: str
    size: int
    digest: str
    stamp: str  # changes whenever the file may have
    dimensions: dict[str, int]  # an image's width and height
    stripped: Image | None = None  # a photo that has metadata, upright and without it

    @property
    def content(self) -> Path | bytes:
        """What is stored and posted."""
        return self.stripped.content if self.stripped else self.path

    def titled(self, title: str) -> Media:
        digest, size = (self.stripped.digest, len(self.stripped.content)) if self.stripped else (self.digest, self.size)
        name = one_line(self.path.name)
        return Media(digest=digest, size=size, media_type=self.media_type, title=title, name=name, **self.dimensions)


def _photo(path: Path) -> tuple[dict[str, int], Image | None]:
    try:
        with path.open("rb") as file:
            width, height, has_metadata = inspect_jpeg(file)
            stripped, width, height = fit_and_measure(file, LARGEST_PHOTO) if has_metadata else (None, width, height)
    except Refused as error:
        raise Refused(f"{path} is not a usable JPEG image: {error}") from None
    return {"width": width, "height": height}, stripped


def inspect_file(db: Db, path: Path) -> ClipFile:
    """A file that has not changed since it was submitted is not read again."""
    try:
        if not path.is_file():
            raise Refused(f"{path} is not a file" if path.exists() else f"{path} does not exist")
        with path.open("rb") as file:
            facts, head = os.fstat(file.fileno()), file.read(64)
            if not head:
                raise Refused(f"{path} is empty")
            if not (found := [name for start, name in _SIGNATURES.items() if re.match(start, head, re.DOTALL)]):
                raise Refused(f"{path} is not a video (MP4, MOV, WebM, MKV, AVI) or a JPEG image")
            state = (path.resolve(), facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
            stamp = hashlib.sha256(ascii(state).encode()).hexdigest()
            file.seek(0)
            digest = db.first(str, "SELECT digest FROM hashed_files WHERE stamp = %s", [stamp])
            digest = digest or hashlib.file_digest(file, "sha256").hexdigest()
            dimensions, stripped = _photo(path) if found[0] == "image/jpeg" else ({}, None)
            return ClipFile(path, found[0], facts.st_size, digest, stamp, dimensions, stripped)
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}") from None


def remember_file(db: Db, file: ClipFile) -> None:
    if not file.stripped:  # whose own bytes are not stored
        db.execute("INSERT INTO hashed_files VALUES (%s, %s) ON CONFLICT DO NOTHING", [file.stamp, file.digest])
