"""The dispatcher's cost per post, and per part of a thread, with a platform and a news site that answer at once.

python -m benchmarks.dispatch [KIND ...]
"""

import statistics
import sys
import time

from benchmarks.campaign.rounds import plant, scratch_room
from benchmarks.campaign.stories import title_of
from benchmarks.measuring import print_heading, print_row
from newsposts_dagster_tests.channels.clipped import serving_files
from newsposts_dagster_tests.fakes.platforms import PLATFORMS

PARTS = 100
REPLIES = 3


def cost(kind: str, replies: int) -> tuple[float, float]:
    """Milliseconds of wall time and of CPU for each part, where each post has this many replies."""
    with scratch_room() as room, PLATFORMS[kind]() as fake, serving_files(room):
        room.configure(channels={kind: fake.settings})
        if replies:
            for story in range(PARTS // (1 + replies)):
                texts = [f"{title_of(story)}, part {number}" for number in range(1 + replies)]
                room.decide(room.compose(texts[0], replies=texts[1:]))
        else:
            plant(room, {kind: fake}, PARTS)
        wall, cpu = time.perf_counter(), time.process_time()
        room.publish()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        return wall / len(fake.live) * 1000, cpu / len(fake.live) * 1000


def main() -> None:
    print_heading("Kind", "ms a post", "CPU ms a post", "ms a part of a thread", "CPU ms a part")
    posts, parts = [], []
    for kind in sys.argv[1:] or PLATFORMS:
        posts.append((alone := cost(kind, 0))[0])
        if PLATFORMS[kind].takes_replies:
            parts.append((in_thread := cost(kind, REPLIES))[0])
            print_row(kind, *alone, *in_thread)
        else:
            print_row(kind, *alone, "", "")
    each_part = f", and {statistics.median(parts):.1f} ms a part" if parts else ""
    print(f"\nMedian {statistics.median(posts):.1f} ms a post{each_part}.")
    print("The fakes' own work is included; CPU leaves out Postgres.")


if __name__ == "__main__":
    main()
