"""Turn texts into the flat arrays that the learned components read, in training and in use alike."""

import struct
import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from menshen.evidence import cues
from menshen.evidence.meaning import ToolWords
from menshen.evidence.vectors import Floats, Ints
from menshen.evidence.words import negated, stem

BUCKETS = 2**14
PHRASE_BUCKETS = 2**17
TOOL_PLACES = 5


class Texts(NamedTuple):
    words: list[str]
    starts: Ints
    """Where each text begins in `words`."""
    lengths: Ints


def flatten(texts: Sequence[list[str]]) -> Texts:
    lengths = np.array([len(text) or 1 for text in texts])
    return Texts([word for text in texts for word in text or ("",)], np.cumsum(lengths) - lengths, lengths)


@lru_cache(maxsize=50_000)
def _hashes(word: str) -> bytes:
    parts = (word, stem(word), stem(word)) if word.isascii() else (word, word[0], word[-1])
    return struct.pack("3q", *[zlib.crc32(part.encode()) for part in parts])


def hashes(words: Sequence[str]) -> Ints:
    """For each word, hashes of itself and of two parts: its stem, or its first and last characters."""
    return np.frombuffer(b"".join(map(_hashes, words)), np.int64).reshape(-1, 3)


def phrase_buckets(word_hashes: Ints, starts: Ints) -> Ints:
    """`hashes`, and one more for each word together with the word before it."""
    before = np.empty(len(word_hashes), np.int64)
    before[1:] = word_hashes[:-1, 0]
    before[starts] = 1
    return np.column_stack((word_hashes, before * 31 + word_hashes[:, 0] * 17 + 5)) % PHRASE_BUCKETS


def negation_flags(texts: Sequence[list[str]]) -> Floats:
    return np.array([flag for text in texts for flag in negated(text or ["-"], scope=4)], np.float32)


def text_cues(texts: Sequence[list[str]]) -> Floats:
    rows = []
    for words in texts:
        text = (" " if not words or words[-1].isascii() else "").join(words)
        found = [pattern.search(text) is not None for pattern in (cues.EXCLUDES, cues.HOLDS_BACK, cues.ONLY)]
        rows.append((*found, min(len(words), 30) ** 0.5 / 4))
    return np.array(rows, np.float32)


def tool_places(tool: ToolWords) -> list[int]:
    """A tool's verb tends to come first, in its name and in its description."""
    return [min(at, 1) for at in range(len(tool.name))] + [
        2 + (at > 0) + (at > 3) for at in range(len(tool.description))
    ]
