"""Fixed word vectors, in one space for Chinese and English."""

import math
import struct
import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]

_ENDINGS = ("s", "es", "ed", "d", "ing", "ly", "er")
_LONGEST_PART = 12


def unit_rows(rows: Floats) -> Floats:
    scaled: Floats = rows / np.sqrt(np.einsum("...d,...d->...", rows, rows) + 1e-9)[..., None]
    return scaled


class WordVectors:
    def __init__(self, vocabulary: Sequence[str], table: Ints, weights: Floats) -> None:
        self.vocabulary = vocabulary
        self.table = table
        self.weights = weights
        """From 0 to 1: how much a word says. Common words say little."""
        self._row_of = dict(zip(vocabulary, range(len(vocabulary)), strict=True))
        self._entry = lru_cache(maxsize=20_000)(self._look_up)

    def __reduce__(self) -> tuple[object, ...]:
        return WordVectors, (self.vocabulary, self.table, self.weights)

    @classmethod
    def quantised(cls, vocabulary: Sequence[str], vectors: Floats, weights: Floats) -> Self:
        table = np.rint(vectors / np.abs(vectors).max(1, keepdims=True) * 127).astype(np.int8)
        return cls(vocabulary, table, weights.astype(np.float32))

    def embed(self, words: Sequence[str]) -> tuple[Floats, Floats]:
        """A unit vector and a weight for each word."""
        entries = np.frombuffer(b"".join(map(self._entry, words)), np.float32).reshape(-1, self.table.shape[1] + 1)
        return entries[:, :-1], entries[:, -1]

    def _look_up(self, word: str) -> bytes:
        """The vector, then the weight. Joining bytes is several times faster than stacking small arrays."""
        row = self._row_of.get(word)
        vector = (self._compose_unknown(word) if row is None else self.table[row]).astype(np.float32)
        vector /= math.sqrt(vector.dot(vector) + 1e-9)
        return vector.tobytes() + struct.pack("f", 1.0 if row is None else self.weights[row])

    def _compose_unknown(self, word: str) -> Floats | Ints:
        for ending in _ENDINGS:
            if word.endswith(ending) and (stem := word.removesuffix(ending)) in self._row_of and len(stem) > 2:
                return self.table[self._row_of[stem]]  # type: ignore[no-any-return]
        if parts := self._known_parts(word[: 2 * _LONGEST_PART]):
            return self.table[parts].sum(0, dtype=np.float32)  # type: ignore[no-any-return]
        # An unknown word still has to equal itself and nothing else.
        seed = zlib.crc32(word.encode())
        shuffled: Ints = self.table[seed % len(self.table), ::-1]
        return shuffled

    def _known_parts(self, word: str) -> list[int]:
        shortest = 3 if word.isascii() else 1
        parts, start = [], 0
        while start < len(word):
            for end in range(min(len(word), start + _LONGEST_PART), start + shortest - 1, -1):
                if word[start:end] in self._row_of:
                    parts.append(self._row_of[word[start:end]])
                    start = end
                    break
            else:
                start += 1
        return parts
