"""What pretrained models have said of texts, kept on disk so that each is asked once."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
from filelock import FileLock

from disentext.backbone.batch import in_chunks
from disentext.backbone.sentence_encoder import SentenceEncoder
from disentext.errors import DisentextError
from disentext.files import cached, digest, using_cache

CHUNK = 2048
_FIND = "SELECT value FROM sentences WHERE text = ?"


class _Damaged(DisentextError):
    """The cache's file could not be read, and has been deleted."""


class TextCache:
    """A cache on disk of what a model has said of each text, as bytes."""

    def __init__(self, key: str) -> None:
        """`key` must cover everything but the text that a value depends on."""
        self.file = cached(
            "pretrained", key, lambda _: None, lambda folder: folder / "sentences.db"
        )
        try:
            self._create()
        except _Damaged:
            self._create()

    def _create(self) -> None:
        with self._open() as store:
            store.execute(
                "CREATE TABLE IF NOT EXISTS sentences (text TEXT PRIMARY KEY, value BLOB)"
            )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held while asking a slow judge, so that a second process waits for the same answers."""
        with using_cache():
            held = FileLock(self.file.with_suffix(".lock")).acquire()
        with held:
            yield

    def stored(self, texts: Sequence[str]) -> dict[str, bytes]:
        """The value of each of the texts that has one."""
        with self._open() as store:
            return {text: value for text in texts for (value,) in store.execute(_FIND, [text])}

    def missing(self, texts: Sequence[str]) -> list[str]:
        """The distinct texts that have no value."""
        stored = self.stored(texts)
        return [text for text in dict.fromkeys(texts) if text not in stored]

    def add(self, entries: Iterable[tuple[str, bytes]]) -> None:
        """Store pairs of a text and its value, in the place of any earlier ones."""
        with self._open() as store, store:
            store.executemany("INSERT OR REPLACE INTO sentences VALUES (?, ?)", entries)

    def of(self, texts: Sequence[str]) -> list[bytes]:
        """The stored value of each text. None of them may be missing."""
        stored = self.stored(texts)
        return [stored[text] for text in texts]

    def rows(self, texts: Sequence[str]) -> np.ndarray:
        """As `of`, for values that are rows of float32."""
        return np.array([np.frombuffer(value, np.float32) for value in self.of(texts)], np.float32)

    def arrays(
        self, texts: Sequence[str], compute: Callable[[list[str]], np.ndarray]
    ) -> np.ndarray:
        """A row of float32 for each text. `compute` gives the missing ones, some at a time."""
        for new in in_chunks(self.missing(texts), CHUNK):
            self.add(zip(new, (row.tobytes() for row in compute(new)), strict=True))
        return self.rows(texts)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with using_cache(sqlite3.Error), closing(sqlite3.connect(self.file, timeout=60)) as store:
            try:
                yield store
            except sqlite3.DatabaseError as error:
                if not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                    raise
                self.file.unlink(missing_ok=True)
                raise _Damaged(
                    f"{self.file} was damaged and is gone; repeat the command"
                ) from error


def cached_embeddings(encoder: SentenceEncoder, texts: Sequence[str]) -> np.ndarray:
    """A row for each text. Only those that the cache lacks are encoded."""
    store = TextCache(digest("embeddings", 1, encoder.signature))
    return store.arrays(texts, encoder).reshape(len(texts), encoder.dim)
