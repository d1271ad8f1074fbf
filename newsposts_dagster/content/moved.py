"""Forwards names that have moved, until their importers follow."""

import importlib
from typing import Any


def find(module: str, name: str) -> Any:
    return getattr(importlib.import_module(f"newsposts_dagster.{module}"), name)


def applied(rules: Any) -> Any:
    return find("channels.text_rules", "TextRules")(**dict(rules))
