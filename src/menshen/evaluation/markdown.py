"""A report as GitHub-flavoured Markdown."""

import re

from menshen.evaluation.report import Report
from menshen.evaluation.tables import headline, tables, visible

# The last three keep a bare address from becoming a link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$@]|:(?=//)|(?<=www)\.")


def _escaped(text: str) -> str:
    indent = "&nbsp;" * (len(text) - len(text.lstrip(" ")))
    return indent + _MARKUP.sub(r"\\\g<0>", " ".join(visible(text).split()))


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |"


def render_markdown(report: Report) -> str:
    blocks = [f"# {_escaped(headline(report))}", *(f"Note: {_escaped(note)}" for note in report.notes)]
    for table in tables(report):
        lines = [_row(table.header), "|---" * len(table.header) + "|", *map(_row, table.rows)]
        blocks += [f"## {_escaped(table.title)}", "\n".join(lines), _escaped(table.caption)]
    return "\n\n".join(filter(None, blocks)) + "\n"
