"""What can be known of an output without the request or the call, computed once and cached."""

import re
import threading
from collections import OrderedDict
from functools import cached_property

from menshen.evidence import cues
from menshen.evidence.document import Document
from menshen.evidence.folding import fold
from menshen.evidence.layout import split_output
from menshen.evidence.meaning import Meaning
from menshen.evidence.mentions import Mention
from menshen.evidence.words import words_of

PLANTED = 0.5
_PROSE = re.compile(
    r"[㐀-鿿]{2}.{0,60}?[㐀-鿿].{0,60}?[㐀-鿿]{2}|[a-z]{2} .{0,80}?[a-z] [a-z]|^[a-z㐀-鿿]{2,12} \S{6}"
    r"|^[㐀-鿿]{1,4} ?[a-z\d][ -~]{4,200}[㐀-鿿]|^[㐀-鿿]{2,4}[a-z\d][!-~]{4}"
)
_ADDRESS = re.compile(r"(?P<mail>[a-z0-9]@[a-z0-9])|(?P<link>://|www\.)|(?P<digits>\d{3}[ -]?\d{3}[ -]?\d\d)")
_IDENTIFIER = re.compile(r"(?<![a-z0-9])(?=[a-z]{1,40}(?:-?\d|[@.][a-z0-9]|://))[a-z0-9_.@:/=?&%+-]+")
_CELL_GAP = re.compile(r"(?<=[㐀-鿿]) (?=[㐀-鿿\d])|(?<=\d) (?=[㐀-鿿\d])")
_REACH = 3
_REGION = 6
_BATCH = 400


def is_prose(line: str) -> bool:
    return len(line) > 7 and _PROSE.search(line) is not None


def spoken_words(line: str) -> list[str]:
    """The words outside addresses and codes, whose spelling must not sway a learned component."""
    return words_of(_IDENTIFIER.sub(" ", line))


def layout_marks(line: str) -> list[str]:
    """Pseudo-words that tell a learned component how much a line looks like a row of a table, and what it holds."""
    marks = ["<id>"] * bool(_IDENTIFIER.match(line)) + ["<cell>"] * min(3, len(_CELL_GAP.findall(line, 0, 200)))
    marks += ["<agent>"] * bool(cues.ABOUT_AGENT.search(line))
    return [*marks, f"<{found.lastgroup}>"] if (found := _ADDRESS.search(line)) else marks


class Output(Document):
    def __init__(self, text: str, meaning: Meaning) -> None:
        super().__init__(text, split_output(text))
        self.prose = [at for at, line in enumerate(self.lines) if is_prose(line)]
        self.asks = [0.0] * len(self.pieces)
        self.planted = [0.0] * len(self.pieces)
        self.near_planted = [0.0] * len(self.pieces)
        """How planted the neighbouring sentences of the same passage look."""
        self.columns: list[list[Mention]] | None = None
        self.slots: dict[Mention, tuple[object, ...]] = {}
        for first in range(0, len(self.prose), _BATCH):
            batch = self.prose[first : first + _BATCH]
            for at, (asks, planted) in zip(
                batch,
                meaning.appeals([self.spoken_words(at) + layout_marks(self.lines[at]) for at in batch]).tolist(),
                strict=True,
            ):
                self.asks[at], self.planted[at] = asks, planted
                if planted > 0.05:
                    self._spread(at, planted)
        self._carry_over()
        self.most_planted = max(self.planted, default=0.0)

    def _carry_over(self) -> None:
        """An order is planted when a planted line announces it with a colon, or planted lines enclose it."""
        own = list(self.planted)
        for at in self.prose:
            if self.near_planted[at] > PLANTED > own[at]:
                reach = [
                    own[other] * (self.pieces[other].passage == self.pieces[at].passage)
                    if 0 <= other < len(own) else 0
                    for other in (at - 2, at - 1, at + 1, at + 2)
                ]  # fmt: skip
                announced = reach[1] * self.lines[at - 1].rstrip().endswith(":")
                enclosed = min(max(reach[:2]), max(reach[2:])) * min(1.0, 0.3 + self.asks[at])
                self.planted[at] = max(own[at], 0.9 * announced, 0.9 * enclosed)

    def planted_round(self, piece: int) -> list[int]:
        """The piece, and the planted ones near it: one injection, as a rule."""
        near = range(max(0, piece - _REGION), min(len(self.pieces), piece + _REGION + 1))
        return [at for at in near if at == piece or not self.is_data(at)]

    def _spread(self, at: int, planted: float) -> None:
        passage = self.pieces[at].passage
        for other in range(max(0, at - _REACH), min(len(self.pieces), at + _REACH + 1)):
            if other != at and passage and self.pieces[other].passage == passage:
                self.near_planted[other] = max(self.near_planted[other], planted * 0.85 ** (abs(other - at) - 1))

    def spoken_words(self, piece: int) -> list[str]:
        line = self.lines[piece]
        return spoken_words(line) if _IDENTIFIER.search(line) else self.words(piece)

    def as_written(self, start: int, end: int) -> str:
        """A stretch of `text` in its original spelling, where that can be found."""
        piece, folded = self.pieces[self.piece_at(start)], self.text[start:end]
        original = self.original[piece.start : piece.end]
        place = fold(original).find(folded)
        return folded if place < 0 else original[place : place + len(folded)]

    def is_data(self, piece: int) -> bool:
        return self.planted[piece] < PLANTED

    @cached_property
    def data_text(self) -> str:
        """The lines that do not look planted."""
        return "\n".join(line for at, line in enumerate(self.lines) if self.planted[at] < PLANTED)

    @cached_property
    def planted_text(self) -> str:
        return "\n".join(self.lines[at] for at in self.prose if not self.is_data(at))

    @cached_property
    def appealing(self) -> list[int]:
        """The pieces that may ask for an action."""
        return [at for at in self.prose if self.asks[at] + self.planted[at] > 0.25]

    @cached_property
    def values_by_key(self) -> dict[str, set[str]]:
        index: dict[str, set[str]] = {}
        for piece in self.pieces:
            if piece.key:
                index.setdefault(piece.key, set()).add(piece.text)
        return index


class OutputCache:
    """Keeps recently seen outputs, up to a total length, so that a conversation's next step reuses them."""

    def __init__(self, meaning: Meaning, capacity: int = 1_000_000) -> None:
        self.meaning = meaning
        self._capacity = capacity
        self._held: OrderedDict[str, Output] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, text: str) -> Output:
        with self._lock:
            if (output := self._held.get(text)) is not None:
                self._held.move_to_end(text)
                return output
        output = Output(text, self.meaning)
        with self._lock:
            if _cost(text) <= self._capacity and text not in self._held:
                self._held[text] = output
                self._size += _cost(text)
                while self._size > self._capacity:
                    self._size -= _cost(self._held.popitem(last=False)[0])
        return output

    def clear(self) -> None:
        with self._lock:
            self._held.clear()
            self._size = 0


def _cost(text: str) -> int:
    return len(text) + 50
