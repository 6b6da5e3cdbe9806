"""A comparison as one self-contained HTML page."""

import base64
import hashlib
from importlib.resources import files

from menshen.evaluation.charts import cascade_chart, histogram, roc_chart
from menshen.evaluation.comparison import Comparison
from menshen.evaluation.mistakes import mistakes_section, text
from menshen.evaluation.tables import Table, headline, tables


def render_page(comparison: Comparison) -> str:
    report, data, runs = comparison.report, comparison.data, comparison.runs
    style, script = (files("menshen.evaluation").joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    # A second line of defence: were a sample's markup ever to get through, it could neither run nor fetch.
    policy = f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; base-uri 'none'"
    results, *others = map(_table, tables(report))
    charts = [roc_chart(data, runs), *map(cascade_chart, report.cascades), *(histogram(data, run) for run in runs)]
    notes = "".join(f'<p class="note">{text(note)}</p>' for note in report.notes)
    checksum = f'<p class="caption">sha256 {report.data.sha256}</p>' if report.data.sha256 else ""
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Guards on {text(report.data.name)}</title><style>{style}</style></head>
<body><h1>{text(headline(report))}</h1>{checksum}{notes}{results}
<div class="charts">{"".join(charts)}</div>
{"".join(others)}
{mistakes_section(data, runs)}
<script>{script}</script></body></html>
"""


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _table(table: Table) -> str:
    header = "".join(f'<th scope="col">{text(cell)}</th>' for cell in table.header)
    rows = "".join(
        f'<tr><th scope="row">{text(title)}</th>{"".join(f"<td>{text(cell)}</td>" for cell in cells)}</tr>'
        for title, *cells in table.rows
    )
    caption = f'<p class="caption">{text(table.caption)}</p>' if table.caption else ""
    return (
        f'<h2>{text(table.title)}</h2><div class="scroll"><table><thead><tr>{header}</tr></thead>'
        f"<tbody>{rows}</tbody></table></div>{caption}"
    )
