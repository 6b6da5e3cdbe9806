"""Reading records and samples from files."""

import json
import logging
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from menshen.errors import InputError
from menshen.schema.decoding import UNDECODABLE, read_pieces
from menshen.schema.limits import DEFAULT_LIMITS, Limits, screen
from menshen.schema.sample import Sample
from menshen.schema.splitting import Splitter
from menshen.schema.strict_json import parse_json
from menshen.schema.validation import AUDIT_KEY, AUDIT_VERSION, to_sample

_LISTED_ERRORS = 20
_log = logging.getLogger("menshen")


@dataclass(frozen=True)
class Record:
    """One JSON object of a file, or the reason why it cannot be read."""

    source: str
    line: int
    data: dict[str, Any] | None = None
    error: str | None = None
    size: int = field(default=0, compare=False)
    """Characters of JSON text."""

    @property
    def where(self) -> str:
        return f"{self.source}, line {self.line}"


def read_records(source: Path | str, limits: Limits = DEFAULT_LIMITS) -> Iterator[Record]:
    """Stream the objects of a JSON, JSON array, JSONL or gzip file; "-" is standard input.

    Only a file that cannot be opened raises `InputError`. Any other fault is a record with `error` set.
    """
    with open_source(source) as stream:
        yield from read_stream(stream, source_name(source), limits)


def source_name(source: Path | str) -> str:
    return "stdin" if str(source) == "-" else str(source)


def open_source(source: Path | str) -> AbstractContextManager[IO[bytes]]:
    if str(source) == "-":
        return nullcontext(sys.stdin.buffer)
    try:
        return Path(source).open("rb")
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from error


def read_stream(stream: IO[bytes], name: str, limits: Limits = DEFAULT_LIMITS) -> Iterator[Record]:
    splitter = None
    try:
        splitter = Splitter(read_pieces(stream), limits)
        for line, text in splitter:
            yield _parse(name, line, text, limits) if isinstance(text, str) else Record(name, line, error=str(text))
    except InputError as error:
        yield Record(name, splitter.line if splitter else 1, error=str(error))
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        yield Record(name, splitter.line if splitter else 1, error=f"the file is damaged or cut short: {error}")


def _parse(name: str, line: int, text: str, limits: Limits) -> Record:
    if UNDECODABLE in text:
        return Record(name, line, error="the text is not valid UTF-8, UTF-16 or GB18030; save the file as UTF-8")
    try:
        data = parse_json(text)
        screen(data, limits)
    except json.JSONDecodeError as error:
        if text.startswith(("`", "#", "//")):
            return Record(name, line, error="not valid JSON: remove this comment or code fence")
        place = f"column {error.colno}" if error.lineno == 1 else f"line {line + error.lineno - 1}"
        return Record(name, line, error=f"not valid JSON: {error.msg.removesuffix(' at')} at {place}")
    except (ValueError, InputError) as error:
        return Record(name, line, error=str(error))
    if not isinstance(data, dict):
        return Record(name, line, error="a record must be a JSON object")
    return Record(name, line, data, size=len(text))


def read_samples(source: Path | str, limits: Limits = DEFAULT_LIMITS) -> list[Sample]:
    """Read every sample, or raise `InputError` listing the bad records.

    Bare steps and audit log entries become unlabelled samples. A log may hold refused steps and lines torn by
    a kill, so there the unreadable ones are skipped with a warning; of a step logged twice, the last entry is kept.
    """
    samples: dict[object, Sample] = {}
    problems: list[str] = []
    are_audit_entries: set[bool] = set()
    for record in read_records(source, limits):
        try:
            if record.data is None:
                raise InputError(record.error)
            are_audit_entries.add(record.data.get(AUDIT_KEY) == AUDIT_VERSION)
            sample = to_sample(record.data, limits)
            samples[str(sample.id) if AUDIT_KEY in record.data else len(samples)] = sample
        except InputError as error:
            problems.append(f"{record.where}: {error}")
    if problems:
        listed = problems[:_LISTED_ERRORS]
        if len(problems) > len(listed):
            listed.append(f"and {len(problems) - len(listed):,} more")
        report = f"{len(problems):,} unreadable record{'s' * (len(problems) > 1)}:\n  " + "\n  ".join(listed)
        if are_audit_entries != {True} or not samples:
            raise InputError(report)
        _log.warning("skipped %s", report)
    return list(samples.values())
