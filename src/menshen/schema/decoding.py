"""Bytes to lines of text: gzip, UTF-8, UTF-16, UTF-32 and GB18030, in bounded memory."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from typing import IO, Any

UNDECODABLE = "\udcff"
"""Stands for bytes that are no text. Correct decoding never gives a surrogate."""

_PIECE = 1 << 18
_MARK = "menshen.mark"
_HIGH_PAIR = re.compile(rb"[\x81-\xfe]{2}")
_THREE_BYTE_CHARACTER = re.compile("[\u0800-\ud7ff\ue000-\uffff]")

codecs.register_error(_MARK, lambda error: (UNDECODABLE, getattr(error, "end", 0)))


def read_pieces(stream: IO[bytes]) -> Iterator[str]:
    """Yield the text line by line, and a very long line in pieces. Every line break becomes "\\n"."""
    head, rest = _peek(stream)
    if head.startswith(b"\x1f\x8b"):
        head, rest = _peek(gzip.GzipFile(fileobj=rest))
    wide = _wide_encoding(head)
    # Latin-1 passes bytes through, and no UTF-8 or GB18030 character contains a line break's byte.
    text = io.TextIOWrapper(rest, encoding=wide or "latin-1", errors=_MARK)
    pieces = iter(lambda: text.readline(_PIECE), "")
    return pieces if wide else _decode_each_line(pieces)


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back. Closing it leaves the stream open."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head = head
        self._read = getattr(rest, "read1", rest.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._head = self._head or self._read(len(buffer)), b""
        buffer[: len(data)] = data
        return len(data)


def _peek(stream: Any) -> tuple[bytes, IO[bytes]]:
    head = stream.read(4)
    return head, io.BufferedReader(_Rejoined(head, stream))


def _wide_encoding(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # JSON starts with ASCII, so without a byte order mark the zero bytes tell.
    zeros = tuple(byte == 0 for byte in head[:2])
    return {(False, True): "utf-16-le", (True, False): "utf-16-be"}.get(zeros)  # type: ignore[arg-type]


def _decode_each_line(pieces: Iterator[str]) -> Iterator[str]:
    """Choose the encoding line by line, so that joined files and one damaged line cost nothing else."""
    encoding = "utf-8"
    decoder: codecs.IncrementalDecoder | None = None
    for piece in pieces:
        if decoder is None and piece.isascii():
            yield piece
            continue
        data = piece.encode("latin-1")
        if decoder is None:
            encoding = _narrow_encoding(data, encoding)
            decoder = codecs.getincrementaldecoder(encoding)(_MARK)
        ends_line = piece.endswith("\n")
        # The line break is kept from the decoder, which could swallow it as part of a cut character.
        yield decoder.decode(data[:-1], final=True) + "\n" if ends_line else decoder.decode(data)
        if ends_line:
            decoder = None
    if decoder is not None:
        yield decoder.decode(b"", final=True)


def _narrow_encoding(data: bytes, previous: str) -> str:
    text, _ = codecs.utf_8_decode(data, _MARK, False)
    damaged = text.count(UNDECODABLE)
    if not damaged:
        # A short GB18030 word can be valid UTF-8 by chance, but then it does not read as Chinese.
        return "utf-8" if previous == "utf-8" or _THREE_BYTE_CHARACTER.search(text) else previous
    if damaged * 2 <= len(_THREE_BYTE_CHARACTER.findall(text)) or not _HIGH_PAIR.search(data):
        return "utf-8"  # Damaged UTF-8, or a Western code page: report it rather than guess.
    return "gb18030"
