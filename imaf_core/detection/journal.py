"""Finished blocks in an append-only file, from which a killed run resumes."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np


def pack(block: np.ndarray) -> bytes:
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return packer.compress(block.data) + packer.flush()


def unpack(record: bytes) -> np.ndarray:
    return np.frombuffer(zlib.decompress(record), np.uint8)


class Journal:
    """Starts with the run's fingerprint. One that another run left is emptied."""

    def __init__(self, path: Path, fingerprint: bytes) -> None:
        self._file = path.open("a+b")
        self._fingerprint = fingerprint

    def replay(self) -> Iterator[np.ndarray]:
        """The blocks that an earlier try finished, flat. Call it once, before `append`."""
        self._file.seek(0)
        if self._file.read(len(self._fingerprint)) != self._fingerprint:
            self._file.truncate(0)
            self._file.write(self._fingerprint)
            return
        while True:
            whole = self._file.tell()
            try:
                block = unpack(self._file.read(min(int.from_bytes(self._file.read(4)), 2**25)))
            except zlib.error:  # the end, or a record that the kill cut short
                self._file.truncate(whole)
                return
            yield block

    def append(self, record: bytes) -> None:
        self._file.write(len(record).to_bytes(4) + record)
        self._file.flush()

    def close(self) -> None:
        self._file.close()
