"""Reads the files that W&B writes when it is offline."""

import struct

from wandb.proto.wandb_internal_pb2 import Record

BLOCK = 32_768


def records(folder):
    """After a 7-byte header come blocks of fragments: checksum, length, kind, bytes."""
    for file in sorted(folder.glob("wandb/offline-run-*/*.wandb")):
        data, place, message = file.read_bytes(), 7, b""
        while place + 7 <= len(data):
            if -place % BLOCK in range(1, 7):
                place += -place % BLOCK
            _, size, kind = struct.unpack_from("<IHB", data, place)
            message += data[place + 7 : place + 7 + size]
            place += 7 + size
            if kind in (1, 4):  # A whole record, or its last fragment.
                yield Record.FromString(message)
                message = b""
