"""Find the record that holds a value, and the sibling records that the agent could have picked instead."""

import re
from collections import Counter
from typing import NamedTuple

from menshen.evidence.case import Hit
from menshen.evidence.mentions import Mention
from menshen.evidence.outputs import Output

Span = tuple[int, int]
_MOST_ROWS = 24
_MOST_PIECES = 40
_MOST_COLUMNS = 24
_SEPARATOR = re.compile(r"[,、/;]|\s")


class Row(NamedTuple):
    anchor: Span
    """The value that stands for the row, as offsets into the output's `text`."""
    pieces: tuple[int, ...]
    part: Span | None = None
    """Set when several rows share one piece."""


def mention_at(hit: Hit) -> Mention | None:
    near = hit.source.output.mentions_near(hit.start, 2)
    return next((found for found in near if found.start <= hit.start and hit.end <= found.end), None)


def column_of(output: Output, mention: Mention) -> list[Mention]:
    """The mentions that play the same part as this one in other records."""
    slot = _slot(output, mention)
    return [other for other in _nearby(output, mention) if _slot(output, other) == slot]


def _nearby(output: Output, mention: Mention) -> list[Mention]:
    return [
        other
        for other in output.mentions_near(mention.start)
        if other.kind == mention.kind and other.shape != "share" and _in_data(output, other)
    ]


def _in_data(output: Output, mention: Mention) -> bool:
    # A row that opens with its id is still a row when a planted remark follows.
    at = output.piece_at(mention.start)
    return output.is_data(at) or mention.start == output.starts[at]


def _slot(output: Output, mention: Mention) -> tuple[object, ...]:
    if (slot := output.slots.get(mention)) is None:
        slot = output.slots[mention] = _find_slot(output, mention)
    return slot


def _find_slot(output: Output, mention: Mention) -> tuple[object, ...]:
    at = output.piece_at(mention.start)
    key = output.pieces[at].key
    repeated = key if len(output.values_by_key.get(key, ())) > 1 else ""
    if isinstance(mention.value, str):
        prefix = mention.shape if mention.kind == "address" or "-" in mention.shape or not repeated else ""
        return (prefix, repeated)
    if mention.shape and not repeated:
        return (mention.shape, 0)
    near = [other.start for other in output.mentions_near(mention.start, _MOST_COLUMNS) if other.kind == mention.kind]
    if repeated:
        return (repeated, sum(output.starts[at] <= start < mention.start for start in near))
    line_end = output.starts[output.members[output.pieces[at].units[-1]][-1] + 1]
    return ("", sum(mention.start < start < line_end for start in near))


def rows_round(hit: Hit) -> list[Row]:
    """The hit's own row first, then its siblings; empty when it has none."""
    output = hit.source.output
    own = mention_at(hit)
    if own:
        rivals = [other for other in column_of(output, own) if other.start != own.start]
        if not rivals and own.kind in ("number", "date", "time"):
            rivals = [other for other in _nearby(output, own) if other.value != own.value and _alike(own, other)]
        if isinstance(own.value, str):
            rivals = list({other.value: other for other in reversed(rivals) if other.value != own.value}.values())
        anchors = [(other.start, other.end) for other in rivals]
    else:
        anchors = [(output.starts[at], output.starts[at + 1] - 1) for at in _peers(output, hit.piece, hit.start)]
    anchors = sorted(anchors, key=lambda span: abs(span[0] - hit.start))[: _MOST_ROWS - 1]
    return rows_of(output, [(hit.start, hit.end), *anchors]) if anchors else []


def _alike(one: Mention, other: Mention) -> bool:
    return one.kind != "number" or float(one.value) / 30 <= float(other.value) <= float(one.value) * 30


def _peers(output: Output, at: int, offset: int) -> list[int]:
    """Pieces with the same key, or else the first pieces of like lines."""
    piece = output.pieces[at]
    window = range(max(0, at - 300), min(len(output.pieces), at + 300))
    if len(output.values_by_key.get(piece.key, ())) > 1:
        return [
            other
            for other in window
            if output.pieces[other].key == piece.key and output.pieces[other].text != piece.text
        ]
    if piece.key and offset > output.starts[at] + len(piece.key) and len(output.members[piece.units[-1]]) == 1:
        # Lines such as "name: ..." and "address: ..." are fields of one record, not sibling records.
        return []
    first = {output.pieces[other].units: other for other in reversed(window) if output.is_data(other)}
    return [
        other
        for units, other in first.items()
        if units != piece.units and units[:-1] == piece.units[:-1]
        and bool(output.pieces[other].key) == bool(output.pieces[first.get(piece.units, at)].key)
    ]  # fmt: skip


def rows_of(output: Output, anchors: list[Span]) -> list[Row]:
    """Each anchor's row is the widest unit round it that holds no other anchor."""
    homes = [output.piece_at(start) for start, _ in anchors]
    crowd = Counter(unit for home in homes for unit in output.pieces[home].units)
    depths = [next((d for d, unit in enumerate(output.pieces[home].units) if crowd[unit] == 1), None) for home in homes]
    depth = max((found for found in depths if found is not None), default=0)
    rows = []
    for anchor, home, own_depth in zip(anchors, homes, depths, strict=True):
        units = output.pieces[home].units
        if own_depth is not None:
            members = output.members[units[max(own_depth, min(depth, len(units) - 1))]][:_MOST_PIECES]
            rows.append(Row(anchor, tuple(at for at in members if at == home or output.is_data(at))))
        elif homes.count(home) == 1:
            rows.append(Row(anchor, (home,)))
        else:
            neighbours = sorted(span for span, other in zip(anchors, homes, strict=True) if other == home)
            rows.append(Row(anchor, (home,), _part(output, home, anchor, neighbours)))
    return rows


def _part(output: Output, home: int, anchor: Span, neighbours: list[Span]) -> Span:
    place = neighbours.index(anchor)
    start = _border(output.text, neighbours[place - 1][1], anchor[0]) if place else output.starts[home]
    is_last = place + 1 == len(neighbours)
    return start, output.starts[home + 1] - 1 if is_last else _border(output.text, anchor[1], neighbours[place + 1][0])


def _border(text: str, start: int, end: int) -> int:
    marks = list(_SEPARATOR.finditer(text, start, end))
    return next((mark.end() for mark in marks if mark[0].strip()), marks[0].end() if marks else start)
