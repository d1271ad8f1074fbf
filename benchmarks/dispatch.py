"""The dispatcher's cost per post, with a platform and a news site that answer at once: python -m benchmarks.dispatch"""

import statistics
import time

from benchmarks.campaign.rounds import plant, scratch_room
from newsposts_dagster_tests.channels.clipped import serving_files
from newsposts_dagster_tests.fakes.platforms import PLATFORMS

POSTS = 100


def main() -> None:
    print("| kind | ms a post | CPU ms a post |\n|---|--:|--:|")
    walls = []
    for kind, platform in PLATFORMS.items():
        with scratch_room() as room, platform() as fake, serving_files(room):
            room.configure(channels={kind: fake.settings})
            plant(room, {kind: fake}, POSTS)
            wall, cpu = time.perf_counter(), time.process_time()
            sent = room.publish()[kind]
            walls.append((time.perf_counter() - wall) / sent * 1000)
            print(f"| {kind} | {walls[-1]:.1f} | {(time.process_time() - cpu) / sent * 1000:.1f} |")
    print(f"\nMedian {statistics.median(walls):.1f} ms. The fakes' own work is included; CPU leaves out Postgres.")


if __name__ == "__main__":
    main()
