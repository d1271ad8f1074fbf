"""Holds each query to the row type that it declares. mypy takes that on trust, and only Postgres can confirm it."""

import functools
import typing

from pydantic import ConfigDict, TypeAdapter

from newsposts_dagster.core.database import row_factory


@functools.cache
def _validator(hint):
    return TypeAdapter(list[hint], config=ConfigDict(arbitrary_types_allowed=True, strict=True))


@functools.cache
def _hints(shape):
    return typing.get_type_hints(shape)


def checked_row_factory(shape):
    def factory(cursor):
        make = row_factory(shape)(cursor)
        if not (cursor.pgresult and cursor.pgresult.ntuples):  # most results are empty
            return make
        names = [column.name for column in cursor.description]

        def checked(values):
            row = make(values)
            if typing.get_origin(shape) is tuple:
                _validator(shape).validate_python([row])
            elif row is not values[0]:
                for name in names:
                    _validator(_hints(shape)[name]).validate_python([getattr(row, name)])
            else:
                assert len(names) == 1, f"{shape} takes one column, not {names}"
                _validator(shape | None).validate_python([row])
            return row

        return checked

    return factory
