"""What the `menshen data` commands print."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

from cyclopts import Parameter, validators
from rich.console import Console
from rich.progress import track

from menshen.datasets.drops import Drop
from menshen.datasets.reports import report_path
from menshen.datasets.text import printable
from menshen.errors import SettingsError

Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
Output = Annotated[Path, Parameter(name=["--out", "-o"])]
Item = TypeVar("Item")
_LISTED = 10


def say(text: object) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def warn(items: Sequence[object], limit: int = _LISTED) -> None:
    for item in items[:limit]:
        print(printable(item), file=sys.stderr)
    if len(items) > limit:
        print(f"... and {len(items) - limit} more", file=sys.stderr)


def say_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        say("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))


def say_written(out: Path, count: int, noun: str, drops: Sequence[Drop]) -> None:
    warn(drops)
    say(f"Wrote {count} {noun} to {out}.")
    if drops:
        counts = ", ".join(f"{number} {why}" for why, number in Counter(drop.why for drop in drops).most_common())
        say(f"Dropped {len(drops)} ({counts}); each is listed in {report_path(out)}.")


def progress(items: Iterable[Item], total: int, title: str) -> Iterator[Item]:
    yield from track(items, title, total, console=Console(stderr=True), disable=not sys.stderr.isatty())


def refuse_same_file(out: Path, *inputs: Path | None) -> None:
    if any(path is not None and path.resolve() == out.resolve() for path in inputs):
        raise SettingsError(f"{out} is an input of this command; write to another name")
