"""The second process in which a large poll parses. It reads documents from its standard input until that closes."""

import gc
import pickle
import socket
import struct
from contextlib import suppress

from newsposts_dagster.ingest.feeds.parser import parse_feed

LENGTH = struct.Struct("!I")


def framed(value: object) -> bytes:
    packed = pickle.dumps(value)
    return LENGTH.pack(len(packed)) + packed


def main() -> None:
    gc.freeze()
    with suppress(ConnectionError), socket.socket(fileno=0) as poll, poll.makefile("rb") as documents:
        while head := documents.read(LENGTH.size):
            arguments = pickle.loads(documents.read(*LENGTH.unpack(head)))
            try:
                answer = framed(parse_feed(*arguments))
            except Exception:  # the poll then parses it, and meets the error itself
                answer = framed(None)
            poll.sendall(answer)


if __name__ == "__main__":
    main()
