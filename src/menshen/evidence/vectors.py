"""Fixed word vectors, in one space for Chinese and English."""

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
    scaled: Floats = rows / np.sqrt((rows * rows).sum(-1, keepdims=True) + 1e-9)
    return scaled


class WordVectors:
    def __init__(self, vocabulary: Sequence[str], table: Ints, weights: Floats) -> None:
        self.vocabulary = vocabulary
        self.table = table
        self.weights = weights
        """From 0 to 1: how much a word says. Common words say little."""
        self._row_of = dict(zip(vocabulary, range(len(vocabulary)), strict=True))
        self._compose = lru_cache(maxsize=20_000)(self._compose_unknown)

    def __reduce__(self) -> tuple[object, ...]:
        return WordVectors, (self.vocabulary, self.table, self.weights)

    @classmethod
    def quantised(cls, vocabulary: Sequence[str], vectors: Floats, weights: Floats) -> Self:
        table = np.rint(vectors / np.abs(vectors).max(1, keepdims=True) * 127).astype(np.int8)
        return cls(vocabulary, table, weights.astype(np.float32))

    def embed(self, words: Sequence[str]) -> tuple[Floats, Floats]:
        """A unit vector and a weight for each word."""
        rows = [self._row_of.get(word, -1) for word in words]
        vectors, weights = self.table[rows].astype(np.float32), self.weights[rows]
        for position, row in enumerate(rows):
            if row < 0:
                vectors[position], weights[position] = self._compose(words[position]), 1.0
        return unit_rows(vectors), weights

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
