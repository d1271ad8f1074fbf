import pytest

from newsposts_dagster.channels.platforms.outbox.channel import Outbox
from newsposts_dagster.ingest.manual.clip_sheet import read_clip_sheet
from newsposts_dagster.ingest.manual.clips import submit_clips
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster_tests.channels.clipped import JPEG, MP4


class Tube(Outbox):
    @property
    def takes(self):
        return frozenset({"video"})


class Wall(Outbox):
    @property
    def takes(self):
        return frozenset({"post", "video", "image"})


class Studio:
    """A folder of clips beside a home."""

    def __init__(self, room):
        self.room, self.folder = room, room.path.parent / "my clips"
        self.folder.mkdir()

    def file(self, name, content=None):
        path = self.folder / name
        path.write_bytes((JPEG if name.endswith("jpg") else MP4) + name.encode() if content is None else content)
        return path

    def sheet(self, text):
        (self.folder / "week.csv").write_text(text)
        return self.folder / "week.csv"

    def submit(self, text):
        config = self.room.config
        offers = read_clip_sheet(self.sheet(text), config.channels, config.zone).offers
        return submit_clips(self.room.db, config, offers, "desk", "week")

    def drafted(self, text):
        """The hashes of a batch that waits for a decision. Its files are made first."""
        for line in text.splitlines()[1:]:
            self.file(line.partition(",")[0])
        added = self.submit(text)
        self.room.ingest()
        self.room.draft()
        ask_editors(self.room.db, self.room.config)
        return [each.submission.item_hash for each in added]


@pytest.fixture
def studio(room):
    wall = {"kind": f"{__name__}:Wall", "utm": True, "max_length": 100}
    room.configure(channels={"box": {"kind": "outbox"}, "tube": {"kind": f"{__name__}:Tube"}, "wall": wall})
    return Studio(room)
