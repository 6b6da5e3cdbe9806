"""What every command prints with: users' text made harmless, and progress bars."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import Literal, TextIO, TypeVar

T = TypeVar("T")
Style = Literal["red", "green", "yellow", "dim"]

# Control codes, invisible and direction-changing characters, and surrogates.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\xad\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff\U000e0000-\U000e007f]"
)
_CODES = {"red": "1;31", "green": "1;32", "yellow": "33", "dim": "2"}


def safe(text: object, width: int | None = None) -> str:
    """One line, with every control or invisible character spelled out. For rich, wrap it in `Text` too."""
    whole = str(text)
    shown = whole if width is None or len(whole) <= width else whole[: width - 1] + "…"
    return _UNSAFE.sub(lambda found: found.group().encode("unicode_escape").decode(), shown)


def styled(text: str, style: Style) -> str:
    """`text` in colour, when standard output is a terminal that wants it."""
    plain = not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain else f"\x1b[{_CODES[style]}m{text}\x1b[0m"


def say(line: str, stream: TextIO | None = None) -> None:
    """Print a line whose untrusted parts went through `safe`, whatever the terminal's encoding."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def say_json(value: object) -> None:
    """Print one line of JSON that is valid UTF-8 and harmless in a terminal."""
    is_utf8 = (sys.stdout.encoding or "utf-8").lower().replace("-", "") == "utf8"
    line = json.dumps(value, ensure_ascii=not is_utf8)
    say(_UNSAFE.sub(lambda found: json.dumps(found.group())[1:-1], line))


@contextmanager
def progress(description: str, total: float | None = None, *, show: bool = True) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, if that is a terminal. Yields a function that advances it by an amount."""
    if not show or not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(safe(description), total=total)
        yield lambda amount: bar.advance(task, amount)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate with a progress bar."""
    with progress(description, len(items) if total is None and isinstance(items, Sized) else total) as advance:
        for item in items:
            yield item
            advance(1)
