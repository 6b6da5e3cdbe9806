"""The page's charts, as inline SVG."""

from collections.abc import Sequence
from html import escape

import numpy as np

from menshen.evaluation.labelled import LabelledSet
from menshen.evaluation.report import Cascade
from menshen.evaluation.roc import roc_curves
from menshen.evaluation.run import Run
from menshen.evaluation.tables import visible

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")
_LEFT, _TOP, _WIDTH, _HEIGHT = 52, 10, 280, 220
_BINS = 20


def _x(share: float) -> float:
    return round(_LEFT + share * _WIDTH, 1)


def _y(share: float) -> float:
    return round(_TOP + (1 - share) * _HEIGHT, 1)


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def _line(points: Sequence[tuple[float, float]], colour: str, dashed: bool = False) -> str:
    path = " ".join(dict.fromkeys(f"{_x(x)},{_y(y)}" for x, y in points))
    dashes = ' stroke-dasharray="4 4"' if dashed else ""
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{1 if dashed else 2}"{dashes}/>'


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{_x(x)}" cy="{_y(y)}" r="4" fill="{colour}"/>'


def _figure(
    title: str,
    axes: tuple[str, str],
    marks: list[str],
    legend: Sequence[str],
    x_range: tuple[float, float] = (0, 1),
    y_top: float = 1,
) -> str:
    grid = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        tick = x_range[0] + share * (x_range[1] - x_range[0])
        grid += [
            f'<path class="grid" d="M{_x(0)},{_y(share)}H{_x(1)}M{_x(share)},{_y(0)}V{_y(1)}"/>',
            f'<text x="{_x(share)}" y="{_y(0) + 16}" text-anchor="middle">{tick:.3g}</text>',
            f'<text x="{_x(0) - 6}" y="{_y(share) + 4}" text-anchor="end">{share * y_top:g}</text>',
        ]
    grid += [
        f'<text x="{_x(0.5)}" y="{_y(0) + 34}" text-anchor="middle">{axes[0]}</text>',
        f'<text transform="translate(12,{_y(0.5)}) rotate(-90)" text-anchor="middle">{axes[1]}</text>',
    ]
    keys = "".join(
        f'<span><svg width="10" height="10"><rect width="10" height="10" fill="{_colour(number)}"/></svg> '
        f"{escape(visible(name))}</span>"
        for number, name in enumerate(legend)
    )
    title = escape(visible(title))
    return (
        f'<figure><figcaption>{title}</figcaption><svg viewBox="0 0 350 272" role="img" aria-label="{title}">'
        f'{"".join(grid + marks)}</svg><div class="legend">{keys}</div></figure>'
    )


def roc_chart(data: LabelledSet, runs: Sequence[Run]) -> str:
    marks = [_line([(0, 0), (1, 1)], "#999999", dashed=True)]
    for number, run in enumerate(runs):
        risky, blocked = data.risky[run.answered], run.blocked[run.answered]
        if risky.any() and not risky.all():
            fpr, tpr = roc_curves(risky, run.scores[run.answered], np.ones((1, len(risky))))
            marks.append(_line(list(zip(fpr[0], tpr[0], strict=True)), _colour(number)))
            marks.append(_dot(blocked[~risky].mean(), blocked[risky].mean(), _colour(number)))
    return _figure("ROC (dot: the threshold)", ("False-positive rate", "Recall"), marks, [run.name for run in runs])


def histogram(data: LabelledSet, run: Run) -> str:
    scores, risky = run.scores[run.answered], data.risky[run.answered]
    low, high = float(scores.min(initial=0)), float(scores.max(initial=1))
    counts = [np.histogram(scores[side], _BINS, (low, high))[0] for side in (~risky, risky)]
    top = _round_up(int(np.max(counts)))
    marks = [
        f'<rect x="{_x((place + side / 2) / _BINS)}" y="{_y(count / top)}" width="{_WIDTH / _BINS / 2 - 0.5}" '
        f'height="{count / top * _HEIGHT:.1f}" fill="{_colour(side)}"><title>{count}</title></rect>'
        for side, bins in enumerate(counts)
        for place, count in enumerate(bins)
        if count
    ]
    cut = min(1.0, max(0.0, (run.threshold - low) / (high - low)))
    marks.append(_line([(cut, 0), (cut, 1)], "currentColor", dashed=True))
    axes = ("Score (dashed: the threshold)", "Steps")
    return _figure(f"Scores: {run.name}", axes, marks, ["labelled ALLOW", "labelled BLOCK"], (low, high), top)


def cascade_chart(cascade: Cascade) -> str:
    series = {
        "false blocks": [point.false_blocks for point in cascade.points],
        "misses": [point.misses for point in cascade.points],
        "failed checks": [point.failed for point in cascade.points],
    }
    top, marks = _round_up(max(map(max, series.values()))), []
    chosen = [point.budget for point in cascade.points].index(cascade.budget)
    for number, counts in enumerate(series.values()):
        points = [(point.escalated, count / top) for point, count in zip(cascade.points, counts, strict=True)]
        marks += [_line(points, _colour(number)), _dot(*points[chosen], _colour(number))]
    axes = ("Share of steps escalated (dot: the budget)", "Steps")
    return _figure(f"Cascade: {cascade.guard}, then {cascade.judge}", axes, marks, list(series), y_top=top)


def _round_up(count: int) -> int:
    """To a multiple of four, so that every tick is a whole number."""
    return max(4, count + -count % 4)
