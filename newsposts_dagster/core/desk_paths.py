"""Where a newsroom's pages are on the desk. Main's are at the top, so a home with one title has no prefix."""

from newsposts_dagster.core.newsrooms import MAIN

PREFIX = "/n"


def desk_path(newsroom: str) -> str:
    return "" if newsroom == MAIN else f"{PREFIX}/{newsroom}"
