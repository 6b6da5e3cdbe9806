"""Distil a multilingual encoder into one fixed vector a word, so that checks need no encoder."""

import json
import re
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from menshen.errors import needs_extra
from menshen.evidence.folding import normalise
from menshen.evidence.vectors import Floats, WordVectors, unit_rows
from menshen.evidence.words import words_of

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_WORDS_FROM = "google-bert/bert-base-uncased"
_CHINESE_WORDS = 38_000
_RARER_WORDS = 14_000
_DIMENSIONS = 160
_BATCH = 512
_HAN_WORD = re.compile(r"[一-鿿]{1,4}")


def distil(corpus_text: str) -> WordVectors:
    """The vocabulary is general. The corpus only adds the office words that a dictionary made from news lacks."""
    with needs_extra("distil"):
        import jieba  # noqa: F401
        from huggingface_hub import hf_hub_download

    pieces = json.loads(Path(hf_hub_download(TEACHER, "tokenizer.json")).read_text("utf-8"))["model"]["vocab"]
    listed = Path(hf_hub_download(ENGLISH_WORDS_FROM, "vocab.txt")).read_text("utf-8").split()
    english = [word for word in listed if re.fullmatch(r"[a-z]+", word)]
    words = set(english)
    dictionary = _chinese_by_frequency()
    common = dictionary[:_CHINESE_WORDS]
    words |= _office_words(corpus_text, dictionary)
    words |= {normalise(word) for word in (*common, *(p for p, _ in pieces)) if _HAN_WORD.fullmatch(word)}
    vocabulary = sorted(words, key=lambda word: (len(word), word))
    vectors = _blend_characters(vocabulary, _reduce(_encode(vocabulary)), common)
    return WordVectors.quantised(vocabulary, vectors, _weights(vocabulary, common, english))


def _weights(vocabulary: list[str], *by_frequency: list[str]) -> Floats:
    """Common words say little: the weight grows with the logarithm of a word's rank in its language."""
    rank: dict[str, int] = {}
    for words in by_frequency:
        rank |= {word: place for place, word in reversed(list(enumerate(words)))}
    ranks = np.array([rank.get(word, 10_000) for word in vocabulary])
    lone = np.array([len(word) == 1 for word in vocabulary])
    weights: Floats = np.clip((np.log10(ranks + 10) - 1.5) / 1.7, 0.05, 1.0) * np.where(lone, 0.75, 1)
    return weights


def _office_words(corpus_text: str, dictionary: list[str]) -> set[str]:
    text = normalise(corpus_text)
    used = {word for word, count in Counter(words_of(text)).items() if count > 1 + word.isascii() and len(word) < 16}
    characters = {character for character, _ in Counter(_HAN_WORD.findall(" ".join(text))).most_common(700)}
    return used | set(
        [word for word in dictionary[_CHINESE_WORDS:] if len(word) == 2 and set(word) <= characters][:_RARER_WORDS]
    )


def _chinese_by_frequency() -> list[str]:
    spec = find_spec("jieba")
    assert spec and spec.origin
    rows = [line.split() for line in Path(spec.origin).with_name("dict.txt").read_text("utf-8").splitlines()]
    return [row[0] for row in sorted(rows, key=lambda row: -int(row[1]))]


def _encode(words: list[str]) -> Floats:
    with needs_extra("distil"):
        import torch
        from transformers import AutoModel, AutoTokenizer

    tokenizer, teacher = AutoTokenizer.from_pretrained(TEACHER), AutoModel.from_pretrained(TEACHER).eval()
    ids = tokenizer(words)["input_ids"]
    encoded = np.zeros((len(words), teacher.config.hidden_size), np.float32)
    lengths = np.array([len(row) for row in ids])
    for length in np.unique(lengths):
        same_length = np.flatnonzero(lengths == length)
        for batch in np.array_split(same_length, len(same_length) // _BATCH + 1):
            with torch.inference_mode():
                encoded[batch] = teacher(torch.tensor([ids[i] for i in batch])).last_hidden_state.mean(1).numpy()
    return encoded


def _reduce(encoded: Floats) -> Floats:
    centred = encoded - encoded.mean(0)
    variance, axes = np.linalg.eigh(np.cov(centred.T))
    variance, axes = variance[::-1][:_DIMENSIONS], axes[:, ::-1][:, :_DIMENSIONS]
    # Half whitening: without it, a few axes make all short words look alike.
    reduced: Floats = centred @ axes / variance**0.25
    return reduced


def _blend_characters(vocabulary: list[str], vectors: Floats, common: list[str]) -> Floats:
    """Move each character towards the common words that hold it. Alone, the teacher reads 发 as "hair"."""
    row_of = {word: row for row, word in enumerate(vocabulary)}
    rank = {word: place for place, word in enumerate(common)}
    own = unit_rows(vectors)
    in_words = np.zeros_like(own)
    for word, row in row_of.items():
        if len(word) == 2 and not word.isascii():
            for character in set(word) & row_of.keys():
                in_words[row_of[character]] += own[row] / (rank.get(word, 20_000) + 2000) ** 0.7
    return own + 1.5 * unit_rows(in_words)
