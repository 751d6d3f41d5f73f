"""Moves the bytes of a copy: one thread hashes and writes, while another syncs what was written,
reads it back from the disk and hashes that."""

import contextlib
import hashlib
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from ripresa.connections.files.child import say

BLOCK_BYTES = 1 << 20
# A batch is synced as one. It is also about the most that a crash makes us write again.
BATCH_BYTES = 32 << 20
BATCH_FILES = 128

_spoke_at = time.monotonic()


def blocks(file: int, start: int, end: int) -> Iterator[bytes]:
    global _spoke_at
    while start < end and (block := os.pread(file, min(BLOCK_BYTES, end - start), start)):
        start += len(block)
        if time.monotonic() - _spoke_at > 1:
            _spoke_at = time.monotonic()
            say(alive=True)
        yield block


def sha256_of(file: int) -> str:
    digest = hashlib.sha256()
    for block in blocks(file, 0, os.fstat(file).st_size):
        digest.update(block)
    return digest.hexdigest()


def _flush_cache(file: int, start: int, end: int) -> None:
    """Start writing what is dirty, and forget what is clean."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file, start, end - start, os.POSIX_FADV_DONTNEED)


@dataclass(slots=True)
class _Span:
    file: int
    start: int
    end: int
    read_back: "hashlib._Hash"
    # The whole file's hash, on its last span.
    expected: str | None = None


class Transfer:
    """Files are laid end to end, so that one offset says how far a whole folder has come."""

    def __init__(self, synced_bytes: int, on_synced: Callable[[int], None]) -> None:
        self._resume_at = synced_bytes
        self._on_synced = on_synced
        self._position = 0
        self._batch: list[_Span] = []
        self._batch_bytes = 0
        self._checker = ThreadPoolExecutor(1)
        self._checking: Future[None] | None = None
        self._intact = True
        self.written_bytes = 0

    def skip(self, size_bytes: int) -> None:
        self._position += size_bytes

    def copy(self, source: int, target: int, size_bytes: int, modified_ns: int) -> str:
        """Returns the source's SHA-256. Closes `target` once it has been checked."""
        # Bytes past the last synced offset may be anything after a power cut.
        kept = max(0, min(self._resume_at - self._position, os.fstat(target).st_size, size_bytes))
        os.ftruncate(target, kept)
        digest, read_back = hashlib.sha256(), hashlib.sha256()
        start = offset = 0
        for block in blocks(source, 0, size_bytes):
            digest.update(block)
            unwritten = memoryview(block)[max(0, kept - offset) :]
            offset += len(block)
            self.written_bytes += len(unwritten)
            while unwritten:
                unwritten = unwritten[os.pwrite(target, unwritten, offset - len(unwritten)) :]
            if offset - start >= BATCH_BYTES and offset < size_bytes:
                self._add(_Span(target, start, offset, read_back))
                start = offset
        # A share that maps everyone to one user lets nobody set times.
        with contextlib.suppress(PermissionError):
            os.utime(target, ns=(modified_ns, modified_ns))
        self._add(_Span(target, start, offset, read_back, digest.hexdigest()))
        return digest.hexdigest()

    def finish(self) -> bool:
        """Wait until all is on the disk. True if it all read back as it was written."""
        self._hand_over()
        assert self._checking
        self._checking.result()
        return self._intact

    def _add(self, span: _Span) -> None:
        _flush_cache(span.file, span.start, span.end)
        self._batch.append(span)
        self._batch_bytes += span.end - span.start
        self._position += span.end - span.start
        if self._batch_bytes >= BATCH_BYTES or len(self._batch) >= BATCH_FILES:
            self._hand_over()

    def _hand_over(self) -> None:
        if self._checking:
            self._checking.result()
        self._checking = self._checker.submit(self._check, self._batch, self._position)
        self._batch, self._batch_bytes = [], 0

    def _check(self, batch: list[_Span], position: int) -> None:
        for span in batch:
            os.fsync(span.file)
        if position > self._resume_at:
            self._on_synced(position)
        for span in batch:
            _flush_cache(span.file, span.start, span.end)
            for block in blocks(span.file, span.start, span.end):
                span.read_back.update(block)
            if span.expected:
                os.close(span.file)
                self._intact &= span.read_back.hexdigest() == span.expected
