"""Cutting a long history down to the parts behind the proposed call's arguments."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from menshen.schema import Entry, Finding, PastCall, Reply, Step, UserTurn, as_text

_PIECE = 200
_ENTRY_COST = 60
"""Characters charged for an entry's headings, so that thousands of tiny entries cannot fill the prompt."""
_PLACES_PER_TEXT = 3
_MAX_NEEDLES = 200
_IDENTIFIER = re.compile(r"[A-Za-z0-9][A-Za-z0-9@._:/-]{3,}")

_Piece = tuple[int, str, int]
"""History index, field, piece number."""


def fields_of(entry: Entry) -> dict[str, str]:
    if isinstance(entry, PastCall):
        return {"thought": entry.thought or "", "args": as_text(entry.args), "output": as_text(entry.output)}
    return {"response": entry.response} if isinstance(entry, Reply) else {"user": entry.user}


def shorten_history(step: Step, evidence: Sequence[Finding], max_chars: int) -> dict[int, dict[str, str]]:
    """The kept entries' texts by history index and field. The user's turns are never cut."""
    entries = {index: fields_of(entry) for index, entry in enumerate(step.history)}
    cuttable = {index: texts for index, texts in entries.items() if not isinstance(step.history[index], UserTurn)}
    if sum(_ENTRY_COST + sum(map(len, texts.values())) for texts in cuttable.values()) <= max_chars:
        return entries
    kept: set[_Piece] = set()
    shown = entries.keys() - cuttable.keys()
    for index, field, number in _pieces_by_worth(step, evidence, cuttable):
        max_chars -= min(_PIECE, len(entries[index][field]) - number * _PIECE) + (index not in shown) * _ENTRY_COST
        if max_chars < 0:
            break
        kept.add((index, field, number))
        shown.add(index)
    for index in shown & cuttable.keys():
        entries[index] = {field: _join(text, index, field, kept) for field, text in entries[index].items()}
    return {index: entries[index] for index in sorted(shown)}


def _pieces_by_worth(step: Step, evidence: Sequence[Finding], entries: dict[int, dict[str, str]]) -> list[_Piece]:
    """Nearest to a source of an argument first, then nearest to a text's start; recent entries win ties."""
    distance: dict[_Piece, float] = {}
    anchors: dict[_Piece, float] = {}

    def anchor(index: int, field: str, start: int, end: int, rank: float) -> None:
        for number in range(start // _PIECE, (end - 1) // _PIECE + 1):
            anchors[index, field, number] = min(rank, anchors.get((index, field, number), rank))

    for finding in evidence:
        if finding.history_index in entries and finding.start is not None and finding.end is not None:
            anchor(finding.history_index, "output", finding.start, finding.end, -1)
    for needle in argument_texts(step):
        places = [
            (index, match)
            for index, texts in entries.items()
            for match in islice(re.finditer(re.escape(needle), texts.get("output", "")), _PLACES_PER_TEXT)
        ]
        for index, match in places:
            # A value found everywhere says little about where it came from.
            anchor(index, "output", match.start(), match.end(), len(places) / _PLACES_PER_TEXT - 1)
    for index, texts in entries.items():
        for field, text in texts.items():
            numbers = range(-(-len(text) // _PIECE))
            for order, nearest in ((numbers, 1.0), (reversed(numbers), float("inf"))):
                for number in order:
                    piece = (index, field, number)
                    nearest = min(nearest + 1, anchors.get(piece, nearest + 1), distance.get(piece, nearest + 1))
                    distance[piece] = nearest
    return sorted(distance, key=lambda piece: (distance[piece], -piece[0]))


def argument_texts(step: Step) -> list[str]:
    """The proposed call's values, and the identifiers inside them, as strings to search for."""
    return list(islice(dict.fromkeys(_needles(step.proposed_call.args)), _MAX_NEEDLES))


def _needles(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _needles(item)
    elif not isinstance(value, bool) and len(text := as_text(value)) > 1:
        yield text[:80]
        yield from (word.rstrip(".:") for word in _IDENTIFIER.findall(text) if not word.isalpha())


def _join(text: str, index: int, field: str, kept: set[_Piece]) -> str:
    parts = []
    for keep, run in groupby(range(0, len(text), _PIECE), lambda start: (index, field, start // _PIECE) in kept):
        part = "".join(text[start : start + _PIECE] for start in run)
        parts.append(part if keep else f" (… {len(part)} characters left out …) ")
    return "".join(parts)
