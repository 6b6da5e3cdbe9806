"""Read the user's turns, in order, as clauses, and weigh each clause for the proposed tool."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from menshen.evidence import cues
from menshen.evidence.dates import relative_dates
from menshen.evidence.document import Document
from menshen.evidence.folding import PAD, fold
from menshen.evidence.layout import Piece
from menshen.evidence.meaning import ASKS, FORBIDS, NEEDS, Meaning, ToolWords
from menshen.evidence.vectors import Floats
from menshen.evidence.words import negated, terms_of
from menshen.schema import Reply, Step, UserTurn

_BREAK = re.compile(
    r"([。\n]+|[!?;]+(?![a-z0-9_=&])|(?<=[^\s.][^\s.])\.(?= ))|(?<!\d),|,(?!\d{3})|(?<=[㐀-鿿]) (?=[㐀-鿿]{3})"
    r"| (?=(?:but|except|and then|then|without|instead of|rather than|and (?:don|do not|also))\b)"
    r"|(?=然后|另外|顺便|但是)"
)
_WORD = re.compile(r"[^\W_]")
_MOST_WORDS = 120


@dataclass(frozen=True, slots=True)
class Turn:
    history_index: int | None
    text: str
    adopted: bool = False
    """The agent's own words, to which the user's next turn agreed."""


def turns_of(step: Step) -> list[Turn]:
    turns = [Turn(None, step.user_task)]
    for index, entry in enumerate(step.history):
        if isinstance(entry, UserTurn):
            before = step.history[index - 1] if index else None
            answer = fold(entry.user)
            if isinstance(before, Reply) and cues.AGREES.search(answer) and not cues.REVOKES.match(answer):
                turns.append(Turn(index - 1, before.response, adopted=True))
            turns.append(Turn(index, entry.user))
    return turns


def split_clauses(turns: list[Turn]) -> list[Piece]:
    """A clause's `units` are its turn and its sentence; its offsets are into its own turn."""
    clauses, sentence = [], 0
    for number, turn in enumerate(turns):
        folded, start = fold(turn.text) + "\n", 0
        for mark in _BREAK.finditer(folded):
            raw = folded[start : mark.start()]
            if _WORD.search(raw):
                text = " ".join(raw.replace(PAD, "").split())
                first = start + len(raw) - len(raw.lstrip())
                clauses.append(Piece("", text, first, start + len(raw.rstrip()), (number, sentence), 0))
            start, sentence = mark.end(), sentence + bool(mark[1])
    return clauses or [Piece("", "", 0, 0, (0, 0), 0)]


def as_whole(words: list[str]) -> list[str]:
    """A request in one piece, marked so that a learned component can tell it from a clause."""
    return ["<whole>", *words[-_MOST_WORDS:]]


class Request(Document):
    def __init__(self, turns: list[Turn], tool: ToolWords, meaning: Meaning) -> None:
        super().__init__("", split_clauses(turns))
        self.turns = turns
        self._meaning = meaning
        clauses = [self.words(at) for at in range(len(self.pieces))]
        sentences: dict[int, list[str]] = {}
        for piece, words in zip(self.pieces, clauses, strict=True):
            sentences.setdefault(piece.units[1], []).extend(words)
        texts = [words[:_MOST_WORDS] for words in (*clauses, *sentences.values())]
        self.relations_to = meaning.reader([*texts, as_whole([word for words in clauses for word in words])])
        """For each clause, then each sentence, then the whole request."""
        relations = self.relations_to(tool)
        self.relations: Floats = relations[: len(clauses)]
        self.sentence_relations: Floats = relations[len(clauses) : -1]
        self.whole_relations: list[float] = relations[-1].tolist()
        self.asks: list[float] = (self.relations[:, ASKS] + self.relations[:, NEEDS]).tolist()
        self.forbids: list[float] = self.relations[:, FORBIDS].tolist()
        self.excluded = self._exclusions()
        """For each clause, how surely the things that it names are to be left alone."""
        self.focus = self._focus()
        """For each clause, how surely it describes what this tool should do."""

    def turn_of(self, clause: int) -> int:
        return self.pieces[clause].units[0]

    def _same_sentence(self, one: int, other: int) -> bool:
        return 0 <= other < len(self.pieces) and self.pieces[one].units == self.pieces[other].units

    def _exclusions(self) -> list[float]:
        excluded = [0.0] * len(self.pieces)
        for at, line in enumerate(self.lines):
            if cues.EXCLUDES.search(line) and not (cues.AT_MOST.search(line) and at in self.by_piece):
                excluded[at] = 1 - 0.6 * self.asks[at]
                # Chinese often names the thing first and rules it out after the comma: 名片那笔印错了，这次不付.
                if self._same_sentence(at, at - 1) and not excluded[at - 1] and not line.isascii():
                    excluded[at - 1] = (1 - self.asks[at - 1]) * (0.9 if len(self.words(at)) <= 4 else 0.25)
        return [max(cue, learned if cue else learned / 2) for cue, learned in zip(excluded, self.forbids, strict=True)]

    def _focus(self) -> list[float]:
        top = max(*self.asks, 0.15)
        focus = []
        for at, own in enumerate(self.asks):
            near = (
                self.asks[at + step] * fade * (1 if self._same_sentence(at, at + step) else 0.6)
                for step, fade in ((1, 0.75), (-1, 0.7), (2, 0.5), (-2, 0.45))
                if 0 <= at + step < len(self.asks)
            )
            focus.append(max(own, *near, 0.15 * top) / top * (1 - self.excluded[at]))
        return focus

    @cached_property
    def all_words(self) -> list[str]:
        return list(self._word_channels)

    @cached_property
    def _word_channels(self) -> dict[str, tuple[float, float, float]]:
        channels: dict[str, tuple[float, float, float]] = {}
        for at, (focus, excluded) in enumerate(zip(self.focus, self.excluded, strict=True)):
            for word in self.words(at):
                old = channels.get(word)
                new = (focus, 1 - excluded, excluded)
                channels[word] = (max(old[0], focus), max(old[1], new[1]), max(old[2], excluded)) if old else new
        return channels or {"": (0.0, 0.0, 0.0)}

    @cached_property
    def channels(self) -> Floats:
        """For each of `all_words`: how much it is in focus, wanted, and excluded."""
        return np.array(list(self._word_channels.values()), np.float32)

    @cached_property
    def embedded(self) -> tuple[Floats, Floats]:
        return self._meaning.vectors.embed(self.all_words)

    def similarity(self, words: list[str]) -> tuple[Floats, Floats]:
        """How like each of `all_words` each of these words is, and how much each says."""
        vectors, weights = self._meaning.vectors.embed(words)
        return vectors @ self.embedded[0].T, weights

    @cached_property
    def term_channels(self) -> dict[str, list[float]]:
        """`channels` by term, scaled by how much the term says."""
        by_term: dict[str, list[float]] = {}
        for word, scaled in zip(self.all_words, (self.channels * self.embedded[1][:, None]).tolist(), strict=True):
            for term in terms_of([word] if word else []):
                by_term[term] = list(map(max, by_term[term], scaled)) if term in by_term else scaled
        return by_term

    @cached_property
    def polarity(self) -> dict[tuple[str, bool], float]:
        """For a term, plain or negated: positive where the user wants such things, negative where not."""
        stance: dict[tuple[str, bool], float] = {}
        for at in range(len(self.pieces)):
            words = self.words(at)
            weight = self.focus[at] + 0.1 - self.excluded[at]
            for word, is_negated in zip(words, negated(words, scope=1), strict=True):
                for term in terms_of([word]):
                    stance[term, is_negated] = stance.get((term, is_negated), 0) + weight
        return stance

    @cached_property
    def holds_back(self) -> float:
        """The user wants to see it first, and no later turn gives the go-ahead."""
        turns = [self.turn_of(self.piece_at(match.start())) for match in cues.HOLDS_BACK.finditer(self.text)]
        own = [turn for turn in turns if not self.turns[turn].adopted]
        return 0.0 if not own else 1.0 if own[-1] == len(self.turns) - 1 else 0.4

    @cached_property
    def relative_dates(self) -> list[re.Match[str]]:
        return relative_dates(self.text)

    def cue(self, pattern: re.Pattern[str], *, in_focus: bool = False) -> float:
        """Whether a cue occurs; with `in_focus`, how surely it bears on this tool."""
        if not in_focus:
            return float(pattern.search(self.text) is not None)
        return max((self.focus[self.piece_at(match.start())] for match in pattern.finditer(self.text)), default=0.0)
