"""A newsroom's name, and the Postgres schema that follows from it."""

import re

MAIN = "main"  # the top level of the config
NEWSROOM = "NEWSPOSTS_NEWSROOM"  # the variable that holds what `--newsroom` chose
MAIN_SCHEMA = "public"
SCHEMA_PREFIX = "newsroom_"
NAME_RULE = "a newsroom's name starts with a letter, and holds up to 40 lower-case letters, digits, _ and -"


def is_valid_name(name: str) -> bool:
    return bool(re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name))


def schema_of(newsroom: str) -> str:
    return MAIN_SCHEMA if newsroom == MAIN else SCHEMA_PREFIX + newsroom
