"""Test sibling records against the request's conditions over columns: the cheapest, over 500, on Friday."""

from collections.abc import Sequence

import numpy as np

from menshen.evidence import cues
from menshen.evidence.case import Case
from menshen.evidence.dates import calendar_day, could_mean
from menshen.evidence.mentions import Mention
from menshen.evidence.outputs import Output
from menshen.evidence.vectors import Floats

Column = dict[int, Mention]


def meets_conditions(case: Case, output: Output, rows: Sequence[list[Mention]]) -> Floats:
    """For each row, from -1 to 1: whether it is the extreme asked for, keeps a stated bound, falls on a named day."""
    scores = np.zeros((len(rows), 3), np.float32)
    columns = _columns(output, rows)
    if not columns:
        return scores
    request = case.request
    for pattern, pick in ((cues.LEAST, min), (cues.MOST, max)):
        if found := pattern.search(request.text):
            clause = request.piece_at(found.start())
            likely = _likely_columns(case, output, columns, clause, about_time=bool(cues.ABOUT_TIME.search(found[0])))
            for column in likely:
                extreme = pick(mention.value for mention in column.values())
                for row, mention in column.items():
                    scores[row, 0] += (mention.value == extreme) * _stance(case, clause) / len(likely)
    for bound, is_upper, clause in stated_bounds(case):
        fitting = [column for column in columns if _straddles(column, bound)]
        for column in fitting:
            for row, mention in column.items():
                keeps = (
                    float(mention.value) <= float(bound.value)
                    if is_upper
                    else float(mention.value) >= float(bound.value)
                )
                scores[row, 1] += (1 if keeps else -1) * _stance(case, clause) / len(fitting)
    if request.relative_dates:
        scores[:, 2] = [_on_named_day(case, row) for row in rows]
    return scores


def stated_bounds(case: Case) -> list[tuple[Mention, bool, int]]:
    """Each bound in the request, whether it is an upper one, and its clause."""
    if case.bounds is None:
        request, case.bounds = case.request, []
        for mention in request.mentions[:200]:
            if not isinstance(mention.value, str):
                clause = request.piece_at(mention.start)
                round_it = request.text[max(request.starts[clause], mention.start - 14) : mention.end + 5].partition(
                    "\n"
                )[0]
                is_number = mention.kind == "number"
                if (cues.AT_MOST if is_number else cues.BEFORE).search(round_it):
                    case.bounds.append((mention, True, clause))
                elif (cues.AT_LEAST if is_number else cues.AFTER).search(round_it):
                    case.bounds.append((mention, False, clause))
    return case.bounds


def _stance(case: Case, clause: int) -> float:
    request = case.request
    return -1.0 if request.excluded[clause] > 0.6 else 0.5 + request.focus[clause] / 2


def _columns(output: Output, rows: Sequence[list[Mention]]) -> list[Column]:
    columns: dict[tuple[object, ...], Column] = {}
    for row, mentions in enumerate(rows):
        for mention in mentions:
            if not isinstance(mention.value, str):
                key = output.pieces[output.piece_at(mention.start)].key
                slot = (
                    mention.kind,
                    key if len(output.values_by_key.get(key, ())) > 1 else "",
                    mention.kind == "number" and mention.shape,
                )
                repeat = 0
                while row in columns.setdefault((*slot, repeat), {}) and repeat < 8:
                    repeat += 1
                columns[*slot, repeat][row] = mention
    return [column for column in columns.values() if len({mention.value for mention in column.values()}) > 1]


def _likely_columns(
    case: Case, output: Output, columns: list[Column], clause: int, *, about_time: bool
) -> list[Column]:
    def first(column: Column) -> Mention:
        return next(iter(column.values()))

    kinds = ("date", "time", "number") if about_time else ("number",)
    kind = next((kind for kind in kinds if any(first(column).kind == kind for column in columns)), None)
    columns = [column for column in columns if first(column).kind == kind]
    if len(columns) < 2:
        return columns
    asked, _ = case.meaning.vectors.embed(case.request.words(clause)[:40] or [""])
    closeness = []
    for column in columns:
        mention = first(column)
        label = output.label_words(mention) or ["price"]
        closeness.append(float((case.meaning.vectors.embed(label)[0] @ asked.T).max()))
    return [column for column, close in zip(columns, closeness, strict=True) if close > max(closeness) - 0.05]


def _straddles(column: Column, bound: Mention) -> bool:
    values = [
        float(mention.value)
        for mention in column.values()
        if mention.kind == bound.kind
        and (mention.kind != "number" or mention.shape == bound.shape or not (mention.shape and bound.shape))
    ]
    return bool(values) and min(values) <= float(bound.value) <= max(values)


def _on_named_day(case: Case, mentions: list[Mention]) -> float:
    today, _ = case.calendar
    score = 0.0
    for mention in mentions:
        year = (int(mention.shape or 0) or (today.year if today else 0)) if mention.kind == "date" else 0
        if year and (day := calendar_day(year, *divmod(int(mention.value), 100))):
            for phrase in case.request.relative_dates[:8]:
                if (today or not phrase["named"]) and could_mean(phrase, day, today, []):
                    score += _stance(case, case.request.piece_at(phrase.start()))
    return max(-1.0, min(1.0, score))
