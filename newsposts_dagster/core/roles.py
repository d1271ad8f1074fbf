"""The roles, lowest first. `sql/042_roles.sql` has the same order."""

from typing import Literal, get_args

Role = Literal["writer", "editor", "senior"]
ROLES: tuple[Role, ...] = get_args(Role)


def reaches(role: Role | None, needed: Role) -> bool:
    return role is not None and ROLES.index(role) >= ROLES.index(needed)


def with_article(role: Role) -> str:
    return f"an {role}" if role == "editor" else f"a {role}"
