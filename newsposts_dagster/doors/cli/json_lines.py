"""Reads the JSON Lines files that `try` takes."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from newsposts_dagster.core.decoding import decode
from newsposts_dagster.core.errors import Refused

M = TypeVar("M", bound=BaseModel)


def read_json_lines(path: Path, model: type[M]) -> list[M]:
    try:
        lines = decode(path.read_bytes()).split("\n")
    except OSError as error:
        raise Refused(f"cannot read {path}: {error.strerror}") from None
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            rows += [model.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            fault = error.errors()[0]
            raise Refused(": ".join([f"{path}, line {number}", *map(str, fault["loc"][:1]), fault["msg"]])) from None
    return rows
