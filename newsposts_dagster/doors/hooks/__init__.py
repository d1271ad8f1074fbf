"""Addresses that other servers call, under /hooks on the desk's port. They take no sign-in, cookie or origin check."""

from collections.abc import Callable

from starlette.routing import BaseRoute

from newsposts_dagster.runtime.home import Home


def routes(current_home: Callable[[], Home]) -> list[BaseRoute]:
    return []
