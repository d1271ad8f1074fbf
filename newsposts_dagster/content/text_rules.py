"""Moved to channels/text_rules.py."""


# MOVED>
def __getattr__(name: str):  # type: ignore[no-untyped-def]
    import importlib

    if home := {"TextRules": "channels.text_rules"}.get(name):
        return getattr(importlib.import_module(f"newsposts_dagster.{home}"), name)
    raise AttributeError(name)


# <MOVED
