"""Times each page of the desk on a home that `benchmarks.history` built: python -m benchmarks.desk FOLDER"""

import argparse
import statistics
import time
from datetime import timedelta
from pathlib import Path

import httpx

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import scalar
from newsposts_dagster.core.signin import signin_link
from newsposts_dagster.desk.server import serve_desk
from newsposts_dagster.runtime.home import open_home

REQUESTS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with (
        open_home(parser.parse_args().folder.resolve()) as home,
        home.store.connect() as db,
        serve_desk(lambda: home, 0, "") as url,
        httpx.Client(base_url=url) as client,
    ):
        client.get(signin_link(home.store, db, url, home.config.editors[0].name))
        posted = scalar(db, "SELECT item_hash FROM publish_log ORDER BY id LIMIT 1")
        waiting = scalar(db, "SELECT item_hash FROM reviews WHERE closed_at IS NULL")
        paths = [
            *("/", f"/story/{waiting[:12]}", f"/story/{posted[:12]}", "/schedule", "/schedule?channel=toots"),
            *(f"/schedule?day={(now() - timedelta(days=200)).date()}", "/stories", "/stories?q=story"),
            *("/stories?q=nowhere", "/stories?q=story+500000", "/stories?q=story&status=failed", "/health"),
        ]
        print(f"{'page':34}{'first':>7}{'median':>8}{'worst':>7}  ms, of {REQUESTS} requests")
        for path in paths:
            times = []
            for _ in range(REQUESTS):
                start = time.perf_counter()
                client.get(path).raise_for_status()
                times.append(1000 * (time.perf_counter() - start))
            print(f"{path:34}{times[0]:7.0f}{statistics.median(times):8.0f}{max(times):7.0f}")


if __name__ == "__main__":
    main()
