"""The learned components in torch, for fitting. `menshen.model.components` runs the same sums in numpy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from menshen.evidence.meaning import RELATIONS, ToolWords
from menshen.evidence.vectors import Floats, Ints, WordVectors
from menshen.model import tokens

_WIDTH = 64
_GATES = 6
_HIDDEN = 64


class Padded(NamedTuple):
    rows: Tensor
    """Indices into the lexicon; 0 is padding."""
    extra: Tensor

    def take(self, batch: Tensor) -> "Padded":
        rows = self.rows[batch]
        longest = int((rows > 0).sum(1).max())
        return Padded(rows[:, :longest], self.extra[batch, :longest])


class Lexicon:
    """The vectors and hashes of every word in the training texts."""

    def __init__(self, vectors: WordVectors, texts: Sequence[list[str]]) -> None:
        words = ["\0", "", *sorted({word for text in texts for word in text})]
        self._row_of = {word: row for row, word in enumerate(words)}
        self.general = torch.tensor(vectors.embed(words)[0])
        self.hashes = torch.tensor(tokens.hashes(words))

    def pad(self, texts: Sequence[list[str]], extra: Floats | Ints) -> Padded:
        """`extra` holds one entry for each word of `tokens.flatten(texts)`."""
        words, _, lengths = tokens.flatten(texts)
        filled = np.arange(lengths.max()) < lengths[:, None]
        rows, padded = np.zeros(filled.shape, np.int64), np.zeros((*filled.shape, *extra.shape[1:]), extra.dtype)
        rows[filled], padded[filled] = [self._row_of[word] for word in words], extra
        return Padded(torch.from_numpy(rows), torch.from_numpy(padded))

    def pad_tools(self, tools: Sequence[ToolWords]) -> Padded:
        places = np.array([place for tool in tools for place in tokens.tool_places(tool)])
        return self.pad([tool.name + tool.description for tool in tools], places)


class RelationNetwork(nn.Module):
    """Aligns a tool's words with a clause's, in a space tuned so that 打过去 lies near "transfer"."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.project = nn.Linear(dimensions, _WIDTH)
        self.parts = nn.Embedding(tokens.BUCKETS, _WIDTH, sparse=True)
        self.places = nn.Embedding(tokens.TOOL_PLACES, _GATES)
        self.tool_gates = nn.Linear(_WIDTH, _GATES)
        self.text_gates = nn.Linear(_WIDTH, 2)
        self.hidden = nn.Linear(8 * _GATES + 3 * _WIDTH + 2 + 4, _HIDDEN)
        self.out = nn.Linear(_HIDDEN, len(RELATIONS))
        self.traits = nn.Linear(2 * _WIDTH, 2)
        with torch.no_grad():
            self.project.weight.copy_(torch.eye(_WIDTH, dimensions))
            self.project.bias.zero_()
            self.parts.weight.zero_()

    def _read(self, lexicon: Lexicon, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        distinct, back = torch.unique(rows, return_inverse=True)
        general, hashes = lexicon.general[distinct], lexicon.hashes[distinct]
        own = self.parts(hashes % tokens.BUCKETS).sum(1)
        if self.training:
            # Words that training never saw have no part of their own, so the network must manage without.
            own = own * (torch.rand(len(own), 1) > 0.3)
        learned = functional.normalize(self.project(functional.dropout(general, 0.1, self.training)) + own, dim=-1)
        return general[back], functional.embedding(back, learned), hashes[back]

    def forward(self, lexicon: Lexicon, text: Padded, cues: Tensor, tool: Padded) -> tuple[Tensor, Tensor]:
        general, learned, hashes = self._read(lexicon, text.rows)
        tool_general, tool_learned, tool_hashes = self._read(lexicon, tool.rows)
        present, tool_absent = (text.rows > 0)[..., None], (tool.rows == 0)[..., None]
        gates = (self.tool_gates(tool_learned) + self.places(tool.extra)).masked_fill(tool_absent, -1e4).softmax(1)
        tool_pooled = gates[..., :2].transpose(1, 2) @ tool_learned
        negated = text.extra[..., None]
        similar = learned @ tool_learned.transpose(1, 2)
        equal = [hashes[:, :, None, part, None] == tool_hashes[:, None] for part in range(3)]
        same = (equal[0] | equal[1] | equal[2]).float().mean(3)
        views = (similar * (1 - negated), similar * negated, general @ tool_general.transpose(1, 2), same)
        best = torch.stack([(view * present).max(1).values for view in views], 1).relu()
        matches = torch.cat((best, best * best), 1) @ gates
        attention = self.text_gates(learned).masked_fill(~present, -1e4).softmax(1)
        pooled = attention.transpose(1, 2) @ learned
        covered = (attention * similar.masked_fill(tool_absent.transpose(1, 2), -1).max(2, keepdim=True).values).sum(1)
        loose = torch.cat((8 * (pooled * tool_pooled).flatten(1), pooled[:, 0]), 1)
        inputs = torch.cat((matches.flatten(1), functional.dropout(loose, 0.3, self.training), covered, cues), 1)
        return self.out(self.hidden(inputs).relu()), self.traits(4 * tool_pooled.flatten(1))


class AppealNetwork(nn.Module):
    """Scores a sentence from its words' vectors and its word pairs."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.phrases = nn.Embedding(tokens.PHRASE_BUCKETS, 2, sparse=True)
        self.words = nn.Linear(dimensions, _HIDDEN)
        self.out = nn.Linear(3 * _HIDDEN, 2)
        nn.init.zeros_(self.phrases.weight)

    def forward(self, lexicon: Lexicon, text: Padded) -> Tensor:
        present = (text.rows > 0)[..., None]
        count = present.sum(1)
        hidden = self.words(functional.dropout(4 * lexicon.general[text.rows], 0.15, self.training)).relu() * present
        pooled = torch.cat((hidden.max(1).values, hidden.sum(1) / count, hidden[:, 0]), 1)
        phrases = (functional.dropout(self.phrases(text.extra), 0.3, self.training).sum(2) * present).sum(1)
        logits: Tensor = self.out(functional.dropout(pooled, 0.3, self.training)) + phrases / count**0.5
        return logits
