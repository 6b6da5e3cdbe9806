"""A report in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from menshen.evaluation.report import Report
from menshen.evaluation.tables import Table, headline, tables, visible

_UNLIMITED = 10_000


def _text(text: str) -> Text:
    return Text(visible(text).replace("\n", "\\n"))


def print_report(report: Report, *, slices: bool) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _UNLIMITED
    console.print(_text(headline(report)), style="bold", soft_wrap=True)
    for table in tables(report, slices=slices):
        console.print(Text("\n") + _text(table.title), style="bold")
        for columns in _pages(table, console):
            console.print(_drawn(table, columns))
        if table.caption:
            console.print(_text(table.caption), style="dim", soft_wrap=True)
    if report.notes:
        console.print()
    for note in report.notes:
        console.print(_text(f"Note: {note}"), soft_wrap=True)


def _pages(table: Table, console: Console) -> list[list[int]]:
    """Columns in groups that fit the window, each group behind the row titles."""
    titles = [0, 1] if table.header[1] == "n" else [0]
    pages = [list(titles)]
    for column in range(len(titles), len(table.header)):
        width = console.measure(_drawn(table, [*pages[-1], column]), options=console.options.update(width=_UNLIMITED))
        if width.maximum > console.width and pages[-1] != titles:
            pages.append(list(titles))
        pages[-1].append(column)
    return pages


def _drawn(table: Table, columns: list[int]) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        drawn.add_column(_text(table.header[column]), overflow="fold")
    for row in table.rows:
        drawn.add_row(*(_text(row[column]) for column in columns))
    return drawn
