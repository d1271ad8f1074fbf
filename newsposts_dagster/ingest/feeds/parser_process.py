"""The second process in which a large poll parses. It reads documents from its standard input until that closes."""

import gc
import pickle
import socket
import struct
from contextlib import suppress
from dataclasses import replace
from typing import Any

from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.ingest.feeds.documents import Feed
from newsposts_dagster.ingest.feeds.parser import parse_feed
from newsposts_dagster.store.entry_texts import EntryText

LENGTH = struct.Struct("!I")


def framed(value: object) -> bytes:
    packed = pickle.dumps(value)
    return LENGTH.pack(len(packed)) + packed


def flattened(feed: Feed) -> tuple[Feed, list[tuple[Any, ...]]]:
    """Plain tuples are pickled in half the time that named ones take."""
    return replace(feed, entries=[]), [(entry[:-1], entry.text[:]) for entry in feed.entries]


def restored(feed: Feed, entries: list[tuple[Any, ...]]) -> Feed:
    feed.entries.extend(Entry._make((*fields, EntryText._make(text))) for fields, text in entries)
    return feed


def main() -> None:
    gc.set_threshold(50_000)  # a document's objects are freed without the collector
    with suppress(ConnectionError), socket.socket(fileno=0) as poll, poll.makefile("rb") as documents:
        while head := documents.read(LENGTH.size):
            arguments = pickle.loads(documents.read(*LENGTH.unpack(head)))
            try:
                answer = framed(flattened(parse_feed(*arguments)))
            except Exception:  # the poll then parses it, and meets the error itself
                answer = framed(None)
            poll.sendall(answer)


if __name__ == "__main__":
    main()
