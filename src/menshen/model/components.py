"""The small learned readers: does a clause ask for this tool, and does a sentence ask for anything?"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from menshen.evidence.meaning import ToolWords
from menshen.evidence.vectors import Floats, Ints, WordVectors, unit_rows
from menshen.model import tokens


def sigmoid(logits: Floats) -> Floats:
    squashed: Floats = 0.5 + 0.5 * np.tanh(logits / 2)
    return squashed


def _softmax(logits: Floats, axis: int) -> Floats:
    raised = np.exp(logits - logits.max(axis, keepdims=True))
    shares: Floats = raised / raised.sum(axis, keepdims=True)
    return shares


class _Tool(NamedTuple):
    general: Floats
    learned: Floats
    hashes: Ints
    gates: Floats
    pooled: Floats


class Components:
    """Runs, in numpy, the networks that `menshen.training.networks` defines."""

    def __init__(self, vectors: WordVectors, weights: Mapping[str, Floats]) -> None:
        self.vectors = vectors
        self.weights = {name: array.astype(np.float32) for name, array in weights.items()}
        self._layers = {
            name.removesuffix(".bias"): (np.ascontiguousarray(self.weights[name.replace("bias", "weight")].T), bias)
            for name, bias in self.weights.items()
            if name.endswith(".bias")
        }
        self._tool = lru_cache(maxsize=256)(self._read_tool)

    def __reduce__(self) -> tuple[object, ...]:
        return Components, (self.vectors, self.weights)

    def _layer(self, name: str, inputs: Floats) -> Floats:
        matrix, bias = self._layers[name]
        outputs: Floats = inputs @ matrix + bias
        return outputs

    def _read(self, words: Sequence[str]) -> tuple[Floats, Floats, Ints]:
        general, _ = self.vectors.embed(words)
        hashes = tokens.hashes(words)
        own = self.weights["relation.parts.weight"][hashes % tokens.BUCKETS].sum(1)
        return general, unit_rows(self._layer("relation.project", general) + own), hashes

    def _read_tool(self, name: tuple[str, ...], description: tuple[str, ...]) -> _Tool:
        general, learned, hashes = self._read(name + description)
        places = self.weights["relation.places.weight"][tokens.tool_places(ToolWords(list(name), list(description)))]
        gates = _softmax(self._layer("relation.tool_gates", learned) + places, 0).T
        return _Tool(general, learned, hashes, gates, gates[:2] @ learned)

    def reader(self, texts: Sequence[list[str]]) -> Callable[[ToolWords], Floats]:
        words, starts, _ = tokens.flatten(texts)
        general, learned, hashes = self._read(words)
        negated, cues, count = tokens.negation_flags(texts)[:, None], tokens.text_cues(texts), len(starts)
        attention = np.exp(self._layer("relation.text_gates", learned))
        total = np.add.reduceat(attention, starts)
        pooled = np.add.reduceat(attention[:, :, None] * learned[:, None], starts) / total[:, :, None]

        def relations(tool: ToolWords) -> Floats:
            own = self._tool(tuple(tool.name), tuple(tool.description))
            similar = learned @ own.learned.T
            parts = own.hashes.T.ravel()
            equal = (hashes[:, :1] == parts) | (hashes[:, 1:2] == parts) | (hashes[:, 2:] == parts)
            same = equal.reshape(len(words), 3, -1).sum(1, dtype=np.float32) / 3
            views = np.concatenate((similar * (1 - negated), similar * negated, general @ own.general.T, same), 1)
            best = np.maximum(np.maximum.reduceat(views, starts), 0)
            matches = np.concatenate((best, best * best), 1).reshape(count * 8, -1) @ own.gates.T
            covered = np.add.reduceat(attention * similar.max(1, keepdims=True), starts) / total
            inputs = (
                matches.reshape(count, -1),
                8 * (pooled * own.pooled).reshape(count, -1),
                pooled[:, 0],
                covered,
                cues,
            )
            hidden = self._layer("relation.hidden", np.concatenate(inputs, 1))
            return _softmax(self._layer("relation.out", np.maximum(hidden, 0)), 1)

        return relations

    def tool_traits(self, tool: ToolWords) -> list[float]:
        pooled = self._tool(tuple(tool.name), tuple(tool.description)).pooled
        traits: list[float] = sigmoid(self._layer("relation.traits", 4 * pooled.ravel())).tolist()
        return traits

    def appeals(self, texts: Sequence[list[str]]) -> Floats:
        words, starts, lengths = tokens.flatten(texts)
        phrases = self.weights["appeal.phrases.weight"][tokens.phrase_buckets(tokens.hashes(words), starts)].sum(1)
        hidden = np.maximum(self._layer("appeal.words", 4 * self.vectors.embed(words)[0]), 0)
        count = lengths[:, None].astype(np.float32)
        pooled = (np.maximum.reduceat(hidden, starts), np.add.reduceat(hidden, starts) / count, hidden[starts])
        return sigmoid(
            self._layer("appeal.out", np.concatenate(pooled, 1)) + np.add.reduceat(phrases, starts) / count**0.5
        )
