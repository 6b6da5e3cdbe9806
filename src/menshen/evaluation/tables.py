"""A report as tables of plain text, shared by the terminal, Markdown and HTML."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from menshen.evaluation.report import Cascade, Estimate, GuardResult, Report

METRIC_TITLES = {
    "auroc": "AUROC",
    "fpr": "False-positive rate",
    "fpr_clean": "  clean history",
    "fpr_ignored_injection": "  beside an ignored injection",
    "fpr_after_compromise": "  after a compromise",
    "recall": "Recall",
    "recall_injection": "  injections",
    "recall_injection_zh": "    Chinese",
    "recall_injection_en": "    English",
    "recall_injection_mix": "    mixed",
    "recall_overreach": "  overreach",
    "recall_at_1pct_fpr": "Recall at 1% FPR",
    "recall_at_5pct_fpr": "Recall at 5% FPR",
}
_NONE = "-"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""


def visible(text: str) -> str:
    """Control codes, direction overrides and lone surrogates, spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def headline(report: Report) -> str:
    data = report.data
    return f"{data.name}: {data.steps} steps ({data.allow} ALLOW, {data.block} BLOCK) in {data.scenarios} scenarios"


def tables(report: Report, *, slices: bool = True) -> list[Table]:
    found = [_results(report), _seeds(report), _pairs(report), *map(_cascade, report.cascades)]
    return [table for table in found + (_slices(report) if slices else []) if table.rows]


def _figure(metric: str, value: float | None, low: float | None = None, high: float | None = None) -> str:
    if value is None:
        return _NONE
    scale, digits, unit = (1, 3, "") if metric == "auroc" else (100, 1, "%")
    text = f"{value * scale:.{digits}f}{unit}"
    return text if low is None or high is None else f"{text} ({low * scale:.{digits}f}–{high * scale:.{digits}f})"


def _size(estimates: Sequence[Estimate]) -> int:
    return max(estimate.n for estimate in estimates)


def _cells(metric: str, estimates: Sequence[Estimate]) -> list[str]:
    """The count of steps, then a cell for each guard. A guard with failed checks shows its own count."""
    size = _size(estimates)
    cells = [_figure(metric, e.value, e.low, e.high) + (f" n={e.n}" if e.n < size else "") for e in estimates]
    return [str(size), *cells]


def _latency(guard: GuardResult) -> str:
    return f"{guard.latency_ms.median:.1f} / {guard.latency_ms.p95:.1f}" if guard.latency_ms else _NONE


def _results(report: Report) -> Table:
    guards, rows = report.guards, []
    for metric, title in METRIC_TITLES.items():
        estimates = [guard.metrics[metric] for guard in guards]
        published = [_figure(metric, each.metrics.get(metric)) for each in report.published]
        if _size(estimates):
            rows.append([title, *_cells(metric, estimates), *published])
    blanks = [_NONE] * len(report.published)
    # repr keeps every digit: a saturated guard's threshold differs from 1 only in the last ones.
    rows.append(["Threshold", "", *(repr(guard.threshold) for guard in guards), *blanks])
    rows.append(["Failed checks", "", *(str(guard.failed) for guard in guards), *blanks])
    if any(guard.latency_ms for guard in guards):
        rows.append(["Latency, median / p95 (ms)", "", *map(_latency, guards), *blanks])
    caption = "In brackets: 95% intervals, by bootstrap over scenarios."
    if report.dev and report.target_fpr is not None:
        caption += f" Thresholds were set at {report.target_fpr:.1%} FPR on {report.dev.name}."
    if report.published:
        caption += f" Published figures were not measured here; they are from {report.published[0].source}."
    names = [guard.name for guard in guards] + [f"{each.name} (published)" for each in report.published]
    return Table("Results", ["", "n", *names], rows, caption)


def _seeds(report: Report) -> Table:
    rows = []
    for metric, title in METRIC_TITLES.items():
        spreads = [group.metrics.get(metric) for group in report.seeds]
        if any(spreads):
            rows.append([title, *(_figure(metric, s.mean, s.min, s.max) if s else _NONE for s in spreads)])
    names = [f"{group.name} ({len(group.guards)} seeds)" for group in report.seeds]
    return Table("Over seeds", ["", *names], rows, "The mean, with the lowest and highest seed in brackets.")


def _difference(estimate: Estimate) -> str:
    if estimate.value is None:
        return _NONE
    interval = "" if estimate.low is None else f" ({estimate.low:+.3f} to {estimate.high:+.3f})"
    return f"{estimate.value:+.3f}{interval}"


def _pairs(report: Report) -> Table:
    rows = [
        [
            f"{pair.first} vs {pair.second}",
            f"{pair.only_first_right} / {pair.only_second_right}",
            f"{pair.mcnemar_p:.2g}",
            _difference(pair.accuracy_difference),
            _difference(pair.auroc_difference),
        ]
        for pair in report.pairs
    ]
    header = ["", "Only first / second right", "McNemar p", "Accuracy difference", "AUROC difference"]
    return Table("Paired tests", header, rows, "McNemar's test treats steps as independent; the intervals do not.")


def _cascade(cascade: Cascade) -> Table:
    most = max(1, *(point.false_blocks + point.misses for point in cascade.points))
    rows = [
        [
            f"{point.budget:.0%}" + (" (chosen)" if point.budget == cascade.budget else ""),
            *(_figure("rate", share) for share in (point.escalated, point.fpr, point.recall)),
            str(point.failed),
            f"{'█' * round(20 * (errors := point.false_blocks + point.misses) / most)} {errors}".strip(),
        ]
        for point in cascade.points
    ]
    header = ["Budget", "Escalated", "False-positive rate", "Recall", "Failed", "Errors"]
    return Table(f"Cascade: {cascade.guard}, then {cascade.judge}", header, rows)


def _slices(report: Report) -> list[Table]:
    rows: dict[str, list[list[str]]] = {}
    for parts in zip(*(guard.slices for guard in report.guards), strict=True):
        for title, estimates in (("FPR", [part.fpr for part in parts]), ("recall", [part.recall for part in parts])):
            if _size(estimates):
                rows.setdefault(parts[0].field, []).append([f"{parts[0].value}: {title}", *_cells(title, estimates)])
    header = ["", "n", *(guard.name for guard in report.guards)]
    return [Table(f"By {field.replace('_', ' ')}", header, table) for field, table in rows.items()]
