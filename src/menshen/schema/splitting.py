"""Lines of text to the text of each record: JSONL, a JSON array, or objects that span lines."""

import io
import re
from collections.abc import Iterator

from menshen.errors import InputError
from menshen.schema.decoding import UNDECODABLE
from menshen.schema.limits import Limits

_BLANK = " \t\n\r\f\v\ufeff\x1a\u00a0\u3000"
_STRING_REST = re.compile(r'(?:[^"\\\n]++|\\[^\n])*+')
_UP_TO_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\\n]++|\\[^\n])*+")*+')
_SCALAR = re.compile(r'"(?:[^"\\\n]++|\\[^\n])*+"|[^,\]\n]+')
_SEPARATORS = re.compile(f"[{_BLANK},]*+")
_SKIPPED_AT_MOST = 64
"""The end of an oversized record is sought for this many times the limit; a gzip bomb has no end."""
_MOST_SKIPPED_LINES = 500_000
_UNDECODABLE_COST = 500
"""A byte that is no text takes far longer to skip than one that is."""
_ENDLESS = "an oversized record has no end in sight; the rest was not read"


class _Nesting:
    """Follows brackets and strings across pieces, without parsing."""

    def __init__(self) -> None:
        self.open: list[str] = []
        self.brackets = 0
        self._in_string = False
        self._escaped = False
        self._last = ""

    def end_in(self, piece: str, position: int) -> int | None:
        """Where the outermost bracket closes in this piece, if it does."""
        if self._escaped:
            position, self._escaped = position + 1, False
        while position < len(piece):
            skipped = (_STRING_REST if self._in_string else _UP_TO_BRACKET).match(piece, position)
            position = skipped.end() + 1 if skipped else len(piece)
            mark = piece[position - 1 : position]
            if mark == '"':
                self._in_string = not self._in_string
            elif mark == "\\":
                self._escaped = position == len(piece)
            elif mark == "\n":
                self._in_string, self._last = False, '"'  # A string never spans lines: its quote is missing.
                return None
            elif mark:
                self.brackets += 1
                if mark in "[{":
                    self.open.append(mark)
                else:
                    self.open.pop()
                    if not self.open:
                        return position
        self._last = piece.rstrip()[-1:] or self._last
        return None

    @property
    def expects_value(self) -> bool:
        return self._last in ("[", ":") or (self._last == "," and self.open[-1] == "[")


class Splitter:
    """Yields each record's first line number with its text, or with the error that stands in for it."""

    def __init__(self, pieces: Iterator[str], limits: Limits) -> None:
        self._pieces = pieces
        self._limits = limits
        self._piece = ""
        self._position = 0
        self.line = 1

    def __iter__(self) -> Iterator[tuple[int, str | InputError]]:
        line_by_line = False
        while mark := self._next_mark():
            if mark == "[" and not line_by_line:
                yield from self._array()
            elif mark == "{" and self._spans_lines(line_by_line):
                yield from self._bracketed()
            else:
                line_by_line = line_by_line or mark == "{"
                yield from self._rest_of_line()

    def _advance(self) -> bool:
        self.line += self._piece.endswith("\n")
        self._piece, self._position = "", 0
        piece = next(self._pieces, None)
        self._piece = piece or ""
        return piece is not None

    def _next_mark(self) -> str:
        """Move to the next character that is neither blank nor a comma; "" at the end of the input."""
        skipped, first_line = 0, self.line
        while True:
            blank = _SEPARATORS.match(self._piece, self._position)
            self._position = blank.end() if blank else self._position
            if self._position < len(self._piece):
                return self._piece[self._position]
            skipped += len(self._piece)
            if skipped > max(self._limits.max_bytes, 1 << 20) or self.line - first_line > _MOST_SKIPPED_LINES:
                raise InputError("the blank space has no end in sight; the rest was not read")
            if not self._advance():
                return ""

    def _spans_lines(self, line_by_line: bool) -> bool:
        if line_by_line:
            return self._piece[self._position :].rstrip() == "{"
        return _Nesting().end_in(self._piece, self._position) is None

    def _rest_of_line(self) -> Iterator[tuple[int, str | InputError]]:
        record = _Gathered(self.line, self._limits)
        while True:
            yield from record.add(self._piece[self._position :])
            self._position = len(self._piece)
            if self._piece.endswith("\n") or not self._advance():
                break
        yield from record.finish()

    def _bracketed(self) -> Iterator[tuple[int, str | InputError]]:
        record, nesting, column = _Gathered(self.line, self._limits), _Nesting(), self._position
        while True:
            end = nesting.end_in(self._piece, self._position)
            yield from record.add(self._piece[self._position : end])
            if end is not None:
                self._position = end
                break
            if nesting.brackets > self._limits.max_bytes:
                raise InputError(_ENDLESS)
            new_line = self._piece.endswith("\n")
            if not self._advance() or (new_line and self._starts_another(record.line, column, nesting)):
                break
        yield from record.finish()

    def _starts_another(self, first_line: int, column: int, nesting: _Nesting) -> bool:
        """Whether the open record was cut short, so that it must not swallow this line."""
        if column == 0 and self.line == first_line + 1 and self._piece[:1] not in f'{_BLANK}"}}],':
            return True
        aligned = self._piece[column : column + 1] == "{" and not self._piece[:column].strip()
        return aligned and not nesting.expects_value

    def _array(self) -> Iterator[tuple[int, str | InputError]]:
        first_line = self.line
        self._position += 1
        while (mark := self._next_mark()) != "]":
            if not mark:
                yield first_line, InputError("the array is never closed; the file may be cut short")
                return
            if mark in "[{":
                yield from self._bracketed()
            elif scalar := _SCALAR.match(self._piece, self._position):
                self._position = scalar.end()
                yield self.line, scalar.group()
        self._position += 1


class _Gathered:
    """One record's text. Past the limit it is refused at once, and the rest is dropped as it comes."""

    def __init__(self, line: int, limits: Limits) -> None:
        self.line = line
        self._limits = limits
        self._text: io.StringIO | None = io.StringIO()
        self._size = 0
        self._dropped_lines = 0

    def add(self, text: str) -> Iterator[tuple[int, InputError]]:
        self._size += max(len(text), 8)  # A floor, or millions of tiny lines would be slow to reach the limit.
        if self._text is None:
            self._dropped_lines += 1
            self._size += _UNDECODABLE_COST * text.count(UNDECODABLE)
            most = _SKIPPED_AT_MOST * max(self._limits.max_bytes, 1 << 23)
            if self._size > most or self._dropped_lines > _MOST_SKIPPED_LINES:
                raise InputError(_ENDLESS)
        elif self._size > self._limits.max_bytes:
            self._text = None
            yield self.line, self._limits.too_large()
        else:
            self._text.write(text)

    def finish(self) -> Iterator[tuple[int, str]]:
        if self._text is not None:
            yield self.line, self._text.getvalue().rstrip(_BLANK + ",")
