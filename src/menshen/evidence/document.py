"""A text that values can be traced to: an output, a user turn, a reply, the context or a tool description."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, islice

from menshen.evidence.folding import spell_out, squash
from menshen.evidence.layout import Piece
from menshen.evidence.mentions import Kind, Mention, find_mentions
from menshen.evidence.words import terms_of, words_of

_MOST_HITS = 40
_SHORTEST_SQUASHED = 6
_LABEL_EDGE = re.compile(r"[\d,、;\n]")
_BEFORE = re.compile(r"[a-z0-9]\Z")
_AFTER = re.compile(r"[a-z0-9@]|\.[a-z0-9]")
_BEFORE_MAIL = re.compile(r"[a-z0-9][._+-]?\Z")
_BEFORE_LINK = re.compile(r"[a-z0-9]-?\Z|(?<!www)(?<=[a-z0-9])\.\Z")


class Document:
    """Pieces joined into one searchable text, a line each. Everything derived is computed once, on first use."""

    def __init__(self, original: str, pieces: list[Piece]) -> None:
        self.original = original
        self.pieces = pieces
        self.lines = [f"{piece.key}: {piece.text}" if piece.key else piece.text for piece in pieces]
        self.text = "\n".join(self.lines)
        self.starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self._words: dict[int, list[str]] = {}
        self._terms: dict[int, set[str]] = {}

    def piece_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def words(self, piece: int) -> list[str]:
        if (words := self._words.get(piece)) is None:
            words = self._words[piece] = words_of(self.lines[piece])
        return words

    def terms(self, piece: int) -> set[str]:
        if (terms := self._terms.get(piece)) is None:
            terms = self._terms[piece] = terms_of(self.words(piece))
        return terms

    @cached_property
    def mentions(self) -> list[Mention]:
        return find_mentions(self.text)

    def mentions_near(self, offset: int, reach: int = 120) -> list[Mention]:
        middle = bisect_right(self._mention_starts, offset)
        return self.mentions[max(0, middle - reach) : middle + reach]

    def mentions_between(self, start: int, end: int) -> list[Mention]:
        return self.mentions[bisect_left(self._mention_starts, start) : bisect_left(self._mention_starts, end)]

    @cached_property
    def _mention_starts(self) -> list[int]:
        return [mention.start for mention in self.mentions]

    def label_words(self, mention: Mention) -> list[str]:
        """The words that say what a number is: its key, or the ones just before and after it."""
        at = self.piece_at(mention.start)
        before = _LABEL_EDGE.split(self.text[max(self.starts[at], mention.start - 24) : mention.start])[-1]
        after = _LABEL_EDGE.split(self.text[mention.end : mention.end + 10])[0]
        return words_of(before)[-3:] + words_of(after)[:1] or words_of(self.pieces[at].key)[:4]

    @cached_property
    def by_value(self) -> dict[tuple[Kind, str | float], list[Mention]]:
        index = defaultdict(list)
        for mention in self.mentions:
            index[mention.kind, mention.value].append(mention)
        return dict(index)

    @cached_property
    def by_piece(self) -> dict[int, list[Mention]]:
        index = defaultdict(list)
        for mention in self.mentions:
            index[self.piece_at(mention.start)].append(mention)
        return dict(index)

    @cached_property
    def numbers(self) -> list[Mention]:
        return [mention for mention in self.mentions if mention.kind == "number"]

    @cached_property
    def members(self) -> dict[int, list[int]]:
        """The pieces in each unit."""
        index = defaultdict(list)
        for position, piece in enumerate(self.pieces):
            for unit in piece.units:
                index[unit].append(position)
        return dict(index)

    @cached_property
    def _squashed(self) -> str:
        return squash(self.text)

    def find(self, kind: Kind | None, value: str | float, squashed: str = "") -> list[tuple[int, int]]:
        """Where a value stands in `text`. `kind` is None for a name or phrase."""
        if not isinstance(value, str):
            return [(found.start, found.end) for found in self.by_value.get((kind or "number", value), ())[:_MOST_HITS]]
        if value in self.text and (hits := list(islice(self._exact(kind, value), _MOST_HITS))):
            return hits
        if len(squashed) >= (_SHORTEST_SQUASHED - 2 * (kind == "code")) and squashed in self._squashed:
            return list(islice(self._disguised(kind, value, squashed), _MOST_HITS))
        return []

    def _exact(self, kind: Kind | None, value: str) -> Iterator[tuple[int, int]]:
        start = self.text.find(value)
        while start >= 0:
            if _stands_alone(self.text, start, start + len(value), kind, value):
                yield start, start + len(value)
            start = self.text.find(value, start + len(value))

    def _disguised(self, kind: Kind | None, value: str, squashed: str) -> Iterator[tuple[int, int]]:
        is_web = kind == "address" and "." in value
        # In a mail address or link the marks matter: a.b@ and ab@ are different people.
        symbols = spell_out(value).replace(" ", "") if is_web else squashed
        if len(symbols) > 300:
            return
        pattern = None
        for position, line in enumerate(self._squashed.split("\n")):
            if squashed in line:
                pattern = pattern or re.compile((" *+" if is_web else r"[\W_]*+").join(map(re.escape, symbols)))
                spelled = spell_out(self.lines[position])
                if any(_stands_alone(spelled, *found.span(), kind, value) for found in pattern.finditer(spelled)):
                    yield self.starts[position], self.starts[position + 1] - 1


def _stands_alone(text: str, start: int, end: int, kind: Kind | None, value: str) -> bool:
    """A value inside a longer one, such as li@x.test in ali@x.test, is another value."""
    before = text[max(0, start - 5) : start]
    if kind == "address" and "." in value:
        edge = _BEFORE_MAIL if "@" in value else _BEFORE_LINK
        return not edge.search(before) and not _AFTER.match(text, end)
    if value.isdigit():
        return not before[-1:].isdigit() and not text[end : end + 1].isdigit()
    starts_inside = value[0].isascii() and _BEFORE.search(before)
    following = text[end : end + 1]
    return not starts_inside and not (value[-1].isascii() and following.isascii() and following.isalnum())
