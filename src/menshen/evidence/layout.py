"""Cut a tool output into pieces, and group the pieces into records.

One forgiving scanner reads JSON, Python literals, YAML, `key: value` lines, tables, HTML and plain text. Library
parsers give no offsets and reject a whole output over one stray quote, which planted text often brings. Nothing is
evaluated or expanded, and whatever fits no format is still kept as text.
"""

import re
from itertools import count, islice
from typing import NamedTuple

from menshen.evidence.folding import PAD, fold
from menshen.evidence.markup import blank_tags

Units = tuple[int, ...]


class Piece(NamedTuple):
    """A field, a table cell or a sentence."""

    key: str
    text: str
    start: int
    end: int
    units: Units
    """The containers that hold it, outermost first: list, record, line and so on."""
    passage: int
    """Shared by the pieces of one string or one stretch of plain text."""


_DEEPEST = 12
_LONGEST = 500
_MOST_STEPS = 60_000
"""Past this many lines and tokens, the rest of an output is read as plain text, which bounds time and memory."""
_STRETCH = re.compile(r'[^\n|"。]{24,}+')
_LAST_GAP = re.compile(r".*[\s,;。㐀-鿿]", re.DOTALL)
_LITERAL_START = re.compile(r"\{\s{0,40}[\"']|\[\s{0,40}[\[{\"']")
# Unquoted words stay together, or a stray quote or bracket would shred the sentence after it.
_BARE = r"""[^\s,:\[\]{}()"'](?:[^\n,:\[\]{}()"']|:(?=//|\d\d)|(?<=[a-z])'(?=[a-z]{1,2} )|(?<=[㐀-鿿]),)*+"""
_TOKEN = re.compile(rf"""[\s,\0]*+(?:([\[{{(])|([\]}})])|(?:"([^"]*+)"|'([^']*+)'|({_BARE}))(\s*+:)?)""")
_KEY = re.compile(r"([^\s:,。!?|\d][^:,。!?|\d]{0,28}?|[a-z_][\w.-]{0,48}(?=: )) ?:(?!//)\s*")
_SENTENCE_END = re.compile(r"[。|\t]+|[!?;]+(?![a-z0-9_=&])|(?<=[^\s.][^\s.][^\d\s.])\.(?= )|(?<=\d\d)\.(?= )")
_BULLET = re.compile(r"[ \0]*+(?:[-*•] +)?")
_WRAP = re.compile(r"(?<=[^\n]{56})(?<=[^\n.!?。:])\n(?= {2,}+(?!- |[\w-]{1,40}:\s)[^\n])")
_CELL_GAPS = (re.compile(r"\|"), re.compile("\t| / "), re.compile(" {2,}"), re.compile(","), re.compile(" +"))
_DIGIT = re.compile(r"\d")
_WORD = re.compile(r"[^\W_]")


def split_output(text: str) -> list[Piece]:
    scanner = _Scanner(fold(text))
    try:
        scanner.lines(0, len(text), (), "", nested=False)
    except _TooFine:
        scanner.rest()
    return scanner.pieces


class _TooFine(Exception):
    pass


class _Scanner:
    def __init__(self, folded: str) -> None:
        self.text = _WRAP.sub(" ", blank_tags(folded)) if "\n" in folded or "<" in folded else folded
        self.pieces: list[Piece] = []
        self._ids = count(1)
        self._steps_left = _MOST_STEPS

    def _step(self) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise _TooFine

    def rest(self) -> None:
        """Short lines and cells go in bulk; a sentence still gets a piece of its own."""
        start = self.pieces[-1].end if self.pieces else 0
        units, passage = (next(self._ids),), next(self._ids)
        for stretch in _STRETCH.finditer(self.text, start):
            self._chunks("", start, stretch.start(), units, passage)
            self._chunks("", *stretch.span(), units, passage)
            start = stretch.end()
        self._chunks("", start, len(self.text), units, passage)

    def _add(self, key: str, start: int, end: int, units: Units, passage: int) -> None:
        self._step()
        self._chunks(key, start, end, units, passage)

    def _chunks(self, key: str, start: int, end: int, units: Units, passage: int) -> None:
        """Cut overlong text at a gap, so that padding cannot dilute a sentence. Only a link runs on without one."""
        while end - start > _LONGEST:
            gap = _LAST_GAP.match(self.text, start + _LONGEST // 2, start + _LONGEST)
            cut = gap.end() if gap else min(end, start + 5 * _LONGEST)
            self._piece(key, start, cut, units, passage)
            key, start = "", cut
        self._piece(key, start, end, units, passage)

    def _piece(self, key: str, start: int, end: int, units: Units, passage: int) -> None:
        raw = self.text[start:end]
        text = raw.strip(" \0\n")
        if _WORD.search(text) or (key and len(key) > 1):
            start += len(raw) - len(raw.lstrip(" \0\n"))
            # Padding at the end stands for the rest of an escape, such as \u9ed8.
            stop = start + len(raw.lstrip(" \0\n").rstrip(" \n"))
            text = " ".join(text.replace(PAD, "").split())
            self.pieces.append(Piece(key, text, start, stop, units[:_DEEPEST], passage))

    def lines(self, start: int, stop: int, units: Units, key: str, *, nested: bool) -> None:
        passage = next(self._ids)
        block = next(self._ids)
        parents: list[tuple[int, int]] = []
        keys_in_block: set[str] = set()
        header: tuple[re.Pattern[str], list[str]] | None = None
        line_end = -1
        while start < stop:
            self._step()
            if line_end < start:
                line_end = self.text.find("\n", start, stop)
                line_end = stop if line_end < 0 else line_end
            bullet = _BULLET.match(self.text, start, line_end)
            assert bullet
            first, end = bullet.end(), line_end
            if first == end:
                if not parents or parents[0][0] == parents[-1][0] == 0:
                    block, keys_in_block, header = next(self._ids), set(), None
                start = end + 1
                continue
            indent = len(bullet[0].replace(PAD, ""))
            is_item = bullet[0].strip(" \0") != ""
            while parents and parents[-1][0] >= indent - is_item:
                parents.pop()
            if is_item:
                parents.append((indent - 1, next(self._ids)))
            literal = None if nested else _LITERAL_START.search(self.text, first, min(stop, end + 42))
            literal = literal if literal and literal.start() < end else None
            end = literal.start() if literal else end
            keyed = _KEY.match(self.text, first, end)
            line_key = keyed[1].replace(PAD, "") if keyed else ""
            if line_key and indent == 0:
                if line_key in keys_in_block:
                    block, keys_in_block = next(self._ids), set()
                keys_in_block.add(line_key)
            parents.append((indent, next(self._ids)))
            line_units = (*units, block, *(unit for _, unit in parents[:_DEEPEST]))
            if not (header and self._row(first, end, header, line_units, passage)):
                header = None if keyed else self._header(first, end, stop)
                # A header is no sibling of the rows under it.
                line_units += (next(self._ids),) if header else ()
                self._sentences(line_key or key, keyed.end() if keyed else first, end, line_units, passage)
            start = self._literal(end, stop, line_units, line_key) if literal else end + 1

    def _header(self, start: int, end: int, stop: int) -> tuple[re.Pattern[str], list[str]] | None:
        line = self.text[start:end].replace(PAD, "").strip("| ")
        if len(line) > 300 or end >= stop or _DIGIT.search(line[:6]) or len(_DIGIT.findall(line)) > 2:
            return None
        for gap in _CELL_GAPS:
            names = [name.strip() for name in gap.split(line)]
            if len(names) > (1 if gap in _CELL_GAPS[:2] else 2):
                is_sentence = gap is _CELL_GAPS[-1] and line.isascii()
                return None if is_sentence or max(map(len, names)) > 20 else (gap, names)
        return None

    def _row(self, start: int, end: int, header: tuple[re.Pattern[str], list[str]], units: Units, passage: int) -> bool:
        gap, names = header
        line = self.text[start:end]
        if not _WORD.search(line):
            return True
        start, end = start + len(line) - len(line.lstrip("| ")), start + len(line.rstrip("| \0"))
        gaps = islice(gap.finditer(self.text, start, end), len(names))
        edges = [start, *(edge for match in gaps for edge in match.span()), end]
        if len(edges) < 2 * len(names) or (gap in _CELL_GAPS[3:] and not _DIGIT.search(line)):
            return False
        # The last column takes the surplus, since it is the one that holds free text.
        edges[2 * len(names) - 1] = end
        for column, name in enumerate(names):
            self._sentences(name, edges[2 * column], edges[2 * column + 1], units, passage)
        return True

    def _sentences(self, key: str, start: int, end: int, units: Units, passage: int) -> None:
        for mark in _SENTENCE_END.finditer(self.text, start, end):
            self._add(key, start, mark.start(), units, passage)
            key, start = "", mark.end()
        self._add(key, start, end, units, passage)

    def _literal(self, position: int, stop: int, units: Units, key: str) -> int:
        """Read one bracketed value, as far as it makes sense. Returns where plain text resumes."""
        opened: list[tuple[Units, str]] = []
        list_key = ""
        while token := _TOKEN.match(self.text, position, stop):
            self._step()
            position, group = token.end(), token.lastindex
            if group == 1:
                opened.append((units, list_key))
                units = (*units[: _DEEPEST - 1], next(self._ids))
                list_key, name = (key or list_key if token[1] != "{" else ""), key
                if name and token[1] == "{":
                    self._add(name, position, position, units, 0)
                key = ""
            elif group == 2:
                if key:
                    self._add(key, position, position, units, 0)
                (units, list_key), key = opened.pop(), ""
                if not opened:
                    break
            else:
                value = next(number for number in (3, 4, 5) if token[number] is not None)
                start, end = token.span(value)
                if group == 6 and not key and end - start < 60:
                    key = token[value].replace(PAD, "").replace("\n", " ")
                    continue
                self._string(key or list_key, start, end, units)
                key = ""
        if key:
            self._add(key, position, position, units, 0)
        return position

    def _string(self, key: str, start: int, end: int, units: Units) -> None:
        if self.text.find("\n", start, end) >= 0:
            self._add(key, start, start, units, 0)
            self.lines(start, end, units, "", nested=True)
        elif end - start < 12:
            self._add(key, start, end, units, 0)
        else:
            self._sentences(key, start, end, units, next(self._ids))
