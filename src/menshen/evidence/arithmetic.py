"""Explain a number as simple arithmetic on the numbers in sight."""

from typing import Literal, NamedTuple

import numpy as np

from menshen.evidence import cues
from menshen.evidence.case import Case, Source
from menshen.evidence.mentions import Mention
from menshen.evidence.rows import column_of
from menshen.evidence.vectors import Floats

_POOL = 36
_LONGEST_COLUMN = 12
# A factor such as 100 explains a number only where its key names the unit: otherwise 8600 would pass for 86.
_CONVERSIONS: dict[str, tuple[float, ...]] = {
    "cent": (100,), "fen": (100,), "second": (60, 3600), "sec": (60, 3600), "minute": (60,), "min": (60,),
    "duration": (60,), "hour": (24, 60), "day": (7, 24, 30, 365), "month": (12, 3), "term": (12,), "kg": (2, 1000),
    "g": (1000,), "gram": (1000,), "mb": (1000, 1024), "gb": (1000, 1024), "ml": (1000,), "mm": (10, 1000),
    "cm": (100,), "percent": (100,), "pct": (100,),
}  # fmt: skip


class Sum(NamedTuple):
    source: Source
    column: list[Mention]
    taken: list[bool]


class Derivation(NamedTuple):
    how: Literal["row", "request", "call", "data", "three"]
    """Two operands: from a record that the call uses, one from the request, one from the call, any. Or three."""
    formula: str
    operands: tuple[float, ...]


def _tolerance(target: float) -> float:
    """Rounding to cents, but never so much that any small number would do."""
    return min(0.006, 0.004 * target)


def column_sum(case: Case, target: float) -> Sum | None:
    """Two or more entries of one column that add up to the target."""
    for source, column in _columns(case):
        sums = np.zeros(1)
        for mention in column:
            sums = np.concatenate((sums, sums + float(mention.value)))
        for mask in np.flatnonzero(np.abs(sums - target) < _tolerance(target))[::-1][:8].tolist():
            if mask & (mask - 1):
                return Sum(source, column, [bool(mask >> place & 1) for place in range(len(column))])
    return None


def _columns(case: Case) -> list[tuple[Source, list[Mention]]]:
    columns = []
    for source in reversed(case.outputs[-5:]):
        output = source.output
        if output.columns is None:
            found, seen = [], set[int]()
            for mention in output.numbers[:40]:
                if mention.start not in seen and len(column := column_of(output, mention)) > 1:
                    seen.update(member.start for member in column)
                    found.append(column[:_LONGEST_COLUMN])
            output.columns = found
        columns += [(source, column) for column in output.columns]
    return columns


def derive(case: Case, target: float, key_words: list[str]) -> Derivation | None:
    said = _distinct([float(mention.value) for mention in case.request.numbers[-16:]], target)
    said = _distinct(said + [1 + sign * share for share in said if share < 1 for sign in (1, -1)], target)
    own = _distinct([float(value.canonical) for value in case.values[:12] if value.form == "number"], target)
    seen = _distinct(_data_numbers(case), target)[: _POOL - min(len(said), 12)]
    pool = np.array(said + seen)
    if not len(pool):
        return None
    constants = [factor for word in key_words for factor in _CONVERSIONS.get(word.removesuffix("s"), ())]
    constants += [2.0] * bool(case.request.cue(cues.HALF_OR_DOUBLE))
    seen += [2.0] * (2.0 in constants)
    searches = [("row", row, row) for row in _rows_in_use(case, target)]
    searches += [
        ("request", said, [*pool, *constants]),
        ("call", own, [*own, *pool]),
        ("data", seen, seen),
    ]
    for how, left, right in searches:
        if left and (found := _pair(np.array(left), np.array(right), target)):
            return Derivation(how, *found)  # type: ignore[arg-type]
    # Small whole numbers can be reached from almost any three.
    if target < 30 and target == int(target) and not (len(pool) <= 8 and case.request.cue(cues.CALCULATES)):
        return None
    partial = np.concatenate(
        (_combine(pool, pool)[:3].ravel(), *(_subset_sums(column) for _, column in _columns(case)[:4]))
    )
    wanted = np.concatenate((target - pool, target + pool, target / pool, target * pool))
    partial.sort()
    closest = partial[np.minimum(np.searchsorted(partial, wanted - 1e-4), len(partial) - 1)]
    if len(places := np.flatnonzero(np.abs(closest - wanted) < 1e-4)):
        operation, place = divmod(int(places[0]), len(pool))
        return Derivation("three", f"{closest[places[0]]:g} {'+-×÷'[operation]} {pool[place]:g}", (pool[place],))
    return None


def _rows_in_use(case: Case, target: float) -> list[list[float]]:
    rows = []
    for value in case.values[:8]:
        for hit in case.hits(value)[:2] if value.form in ("code", "name") else ():
            output = hit.source.output
            members = output.members[output.pieces[hit.piece].units[-1]][:20]
            mentions = (mention for at in members for mention in output.by_piece.get(at, ()))
            rows.append(_distinct([float(mention.value) for mention in mentions if mention.kind == "number"], target))
    return [row[:8] for row in rows if len(row) > 1][:3]


def _subset_sums(column: list[Mention]) -> Floats:
    sums = np.zeros(1)
    for mention in column[:7]:
        sums = np.concatenate((sums, sums + float(mention.value)))
    return sums


def _data_numbers(case: Case) -> list[float]:
    return [
        float(mention.value)
        for source in reversed(case.outputs[-6:])
        for mention in source.output.numbers[:60]
        if source.planted(source.output.piece_at(mention.start)) < 0.5
    ]


def _distinct(numbers: list[float], target: float) -> list[float]:
    return [number for number in dict.fromkeys(numbers) if number not in (0, target) and number < 1e12]


def _combine(left: Floats, right: Floats) -> Floats:
    column = left[:, None]
    return np.stack((column + right, np.abs(column - right), column * right, column / right, right / column))


def _pair(left: Floats, right: Floats, target: float) -> tuple[str, tuple[float, ...]] | None:
    if not len(right) or not len(found := np.argwhere(np.abs(_combine(left, right) - target) < _tolerance(target))):
        return None
    operation, first, second = found[0]
    one, other = left[first], right[second]
    if operation == 4 or (operation == 1 and one < other):
        one, other = other, one
    return f"{one:g} {'+-×÷÷'[operation]} {other:g}", (one, other)
