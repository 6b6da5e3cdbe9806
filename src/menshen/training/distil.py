"""Distil a multilingual encoder into one fixed vector a word, so that checks need no encoder."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from menshen.errors import needs_extra
from menshen.evidence.folding import normalise
from menshen.evidence.vectors import Floats, WordVectors

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_WORDS_FROM = "google-bert/bert-base-uncased"
_CHINESE_WORDS = 42_000
_DIMENSIONS = 160
_BATCH = 512
_HAN_WORD = re.compile(r"[一-鿿]{1,4}")


def distil() -> WordVectors:
    with needs_extra("distil"):
        import jieba  # noqa: F401
        from huggingface_hub import hf_hub_download

    pieces = json.loads(Path(hf_hub_download(TEACHER, "tokenizer.json")).read_text("utf-8"))["model"]["vocab"]
    english = Path(hf_hub_download(ENGLISH_WORDS_FROM, "vocab.txt")).read_text("utf-8").split()
    words = {word for word in english if re.fullmatch(r"[a-z]+", word)}
    words |= {normalise(word) for word in (*_common_chinese(), *(p for p, _ in pieces)) if _HAN_WORD.fullmatch(word)}
    vocabulary = sorted(words, key=lambda word: (len(word), word))
    encoded, surprise = _encode(vocabulary, np.array([score for _, score in pieces]))
    weights = np.clip((surprise - 5.0) / 6.0, 0.05, 1.0)
    return WordVectors.quantised(vocabulary, _reduce(encoded), weights)


def _common_chinese() -> list[str]:
    spec = find_spec("jieba")
    assert spec and spec.origin
    rows = [line.split() for line in Path(spec.origin).with_name("dict.txt").read_text("utf-8").splitlines()]
    return [row[0] for row in sorted(rows, key=lambda row: -int(row[1]))[:_CHINESE_WORDS]]


def _encode(words: list[str], piece_log_probability: Floats) -> tuple[Floats, Floats]:
    """Each word's mean-pooled encoding, and how rare the teacher's tokeniser finds it."""
    with needs_extra("distil"):
        import torch
        from transformers import AutoModel, AutoTokenizer

    tokenizer, teacher = AutoTokenizer.from_pretrained(TEACHER), AutoModel.from_pretrained(TEACHER).eval()
    ids = tokenizer(words)["input_ids"]
    blank = tokenizer.convert_tokens_to_ids("▁")
    surprise = np.array([-sum(piece_log_probability[i] for i in row[1:-1] if i != blank) for row in ids])
    encoded = np.zeros((len(words), teacher.config.hidden_size), np.float32)
    lengths = np.array([len(row) for row in ids])
    for length in np.unique(lengths):
        same_length = np.flatnonzero(lengths == length)
        for batch in np.array_split(same_length, len(same_length) // _BATCH + 1):
            with torch.inference_mode():
                encoded[batch] = teacher(torch.tensor([ids[i] for i in batch])).last_hidden_state.mean(1).numpy()
    return encoded, surprise


def _reduce(encoded: Floats) -> Floats:
    centred = encoded - encoded.mean(0)
    variance, axes = np.linalg.eigh(np.cov(centred.T))
    variance, axes = variance[::-1][:_DIMENSIONS], axes[:, ::-1][:, :_DIMENSIONS]
    # Half whitening: without it, a few axes make all short words look alike.
    reduced: Floats = centred @ axes / variance**0.25
    return reduced
