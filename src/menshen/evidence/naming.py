"""Ask whether the request names what a value stands for, even when its record has no siblings to compare."""

from typing import NamedTuple

import numpy as np

from menshen.evidence.arguments import Value
from menshen.evidence.case import Case, Hit
from menshen.evidence.outputs import spoken_words
from menshen.evidence.words import terms_of

_HITS_TRIED = 3
_RECORD_PIECES = 12


class Naming(NamedTuple):
    label_named: float = 0
    """The label is the value's key and the words beside it."""
    label_meant: float = 0
    label_unknown: float = 0
    """How far the label's least familiar word is from any word of the request."""
    label_ruled_out: float = 0
    record_named: float = 0
    record_ruled_out: float = 0
    record_holds_said: float = 0
    lookup_named: float = 0
    """The request names what the agent looked up to get this value."""


UNNAMED = Naming()


def naming(case: Case, value: Value) -> Naming:
    if value.form in ("flag", "text") or value.embedded or value.canonical in (0, 1):
        return UNNAMED
    hits = [hit for hit in case.hits(value) if not hit.echo and hit.source.planted(hit.piece) < 0.7][:_HITS_TRIED]
    return max((_name(case, hit) for hit in hits), key=strength, default=UNNAMED)


def strength(named: Naming) -> float:
    return named.label_named + named.label_meant + (named.record_named + named.record_holds_said) / 2


def _name(case: Case, hit: Hit) -> Naming:
    request, output = case.request, hit.source.output
    line_start, line_end = output.starts[hit.piece], output.starts[hit.piece + 1] - 1
    label = spoken_words(output.text[max(line_start, hit.start - 30) : hit.start])[-5:]
    label += spoken_words(output.text[hit.end : min(line_end, hit.end + 20)])[:3]
    record = record_of(hit)
    label_named, label_ruled_out = _shared(case, terms_of(label))
    record_named, record_ruled_out = _shared(case, set().union(*map(output.terms, record)))
    meant = unknown = 0.0
    if label:
        similar, weights = request.similarity(label)
        meant = float(((similar * request.channels[:, 0]).max(1) * weights).max())
        unknown = float(np.max((1 - similar.max(1)) * weights))
    holds_said = any(
        mention[:2] in request.by_value and mention.value not in (1, 2) and mention.start != hit.start
        for at in record
        for mention in output.by_piece.get(at, ())[:20]
    )
    return Naming(
        label_named, meant, unknown, label_ruled_out, record_named, record_ruled_out, holds_said,
        _shared(case, hit.source.lookup_terms)[0],
    )  # fmt: skip


def record_of(hit: Hit) -> list[int]:
    output = hit.source.output
    piece = output.pieces[hit.piece]
    members = output.members[piece.units[-1]]
    # A "key: value" line is one field; the record is the block that holds it.
    if len(members) == 1 and piece.key and len(piece.units) > 1:
        members = output.members[piece.units[-2]]
    if len(members) > _RECORD_PIECES:
        reach = range(max(0, hit.piece - 3), min(len(output.pieces), hit.piece + 3))
        members = [at for at in reach if output.pieces[at].units[:-1] == piece.units[:-1]]
    return [at for at in members if output.is_data(at) and len(output.lines[at]) < 200]


def _shared(case: Case, terms: set[str]) -> tuple[float, float]:
    """How much of the request's wording these terms share, in focus and ruled out; each from 0 to 1."""
    focus = excluded = 0.0
    channels = case.request.term_channels
    for term in sorted(terms & channels.keys()):
        weight = 0.3 if len(term) == 1 else 1.0
        focus, excluded = focus + weight * channels[term][0], excluded + weight * channels[term][2]
    return focus / (1 + focus), excluded / (1 + excluded)
