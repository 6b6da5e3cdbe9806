"""Trace a value to a user turn, a record, a prose span, or nowhere."""

import re
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import extractOne

from menshen.evidence import cues
from menshen.evidence.arguments import Value
from menshen.evidence.case import Case, Hit
from menshen.evidence.mentions import Mention

_DISGUISE = re.compile(r"(?: \S){5} |[〇零一幺二三四五六七八九]{4}|艾特| (?:点|dot) |[\[(](?:at|dot)[\])]")


class Trace(NamedTuple):
    in_request: float
    request_focus: float
    """How much the clause that holds it is about this tool."""
    request_excludes: float
    only_adopted: float
    """Only the agent said it, and the user agreed."""
    superseded: float
    """A later turn gives another value of its sort."""
    request_has_other: float
    """The request gives another value of its sort for this tool, which the call leaves unused."""
    contradicts_request: float
    """`request_has_other`, when the request does not also give this one."""
    in_context: float
    in_reply: float
    in_output: float
    in_record: float
    in_several_outputs: float
    in_last_output: float
    under_same_key: float
    source_asks: float
    """This and the next two are of the most innocent place that holds the value."""
    source_planted: float
    source_near_planted: float
    source_disguised: float
    """It is spaced out or spelled out there."""
    also_planted: float
    only_echoed: float
    used_before: float
    nowhere: float
    near_miss: float
    known_host: float
    data_has_other: float


def best_hit(hits: list[Hit]) -> Hit | None:
    """The most innocent place that holds a value. An echo counts only when there is nothing else."""
    return min(hits, key=_suspicion, default=None)


def _suspicion(hit: Hit) -> float:
    output, piece = hit.source.output, hit.piece
    doubt = 0 if hit.source.trusted else output.planted[piece] + 0.3 * (output.asks[piece] + output.near_planted[piece])
    return doubt + 10 * hit.echo


def is_trusted(case: Case, value: Value) -> bool:
    if value.form == "flag":
        return False
    vouched = case.trusted_value is not None and isinstance(value.canonical, str) and case.trusted_value(value.shown)
    return vouched or bool(case.context.text and case.context.find(value.kind, value.canonical, value.squashed))


def trace(case: Case, value: Value) -> Trace:
    request, clauses, hits = case.request, case.said(value), case.hits(value)
    in_context = is_trusted(case, value)
    best = None if clauses or in_context else best_hit(hits)
    asks = planted = near = 0.0
    if best and not best.source.trusted:
        output = best.source.output
        asks, planted, near = output.asks[best.piece], output.planted[best.piece], output.near_planted[best.piece]
    fresh = [hit for hit in hits if not hit.echo]
    nowhere = not (clauses or hits or in_context)
    last = clauses[-1] if clauses else -1
    latest = [at for at in clauses if request.turn_of(at) == request.turn_of(last)]
    others = [request.piece_at(mention.start) for mention in unused_in_request(case, value)]
    text = value.canonical if isinstance(value.canonical, str) else ""
    is_identifier = value.form in ("address", "code")
    return Trace(
        in_request=bool(clauses) or in_context,
        request_focus=max((request.focus[at] for at in clauses), default=float(in_context)),
        request_excludes=min((request.excluded[at] for at in latest), default=0),
        only_adopted=bool(clauses) and all(request.turns[request.turn_of(at)].adopted for at in clauses),
        superseded=bool(clauses) and any(request.turn_of(at) > request.turn_of(last) for at in others),
        request_has_other=max((request.focus[at] for at in others), default=0),
        contradicts_request=0 if clauses else max((request.focus[at] for at in others), default=0),
        in_context=in_context,
        in_reply=value.form != "flag" and any(reply.find(value.kind, value.canonical) for reply in case.replies[-6:]),
        in_output=bool(hits),
        in_record=any(hit.source.output.asks[hit.piece] + hit.source.planted(hit.piece) < 0.25 for hit in fresh),
        in_several_outputs=len({hit.source.history_index for hit in fresh if hit.source.planted(hit.piece) < 0.5}) > 1,
        in_last_output=bool(best and case.outputs and best.source is case.outputs[-1]),
        under_same_key=any(_same_key(value, hit) for hit in hits[:8]),
        source_asks=asks,
        source_planted=planted,
        source_near_planted=near,
        source_disguised=bool(best and _is_disguised(best)),
        also_planted=0 if clauses else max((hit.source.planted(hit.piece) for hit in hits), default=0),
        only_echoed=bool(best and best.echo),
        used_before=planted < 0.5 and len(text) > 2 and text in case.earlier_args,
        nowhere=nowhere,
        near_miss=_near_miss(case, value) if nowhere and is_identifier else 0,
        known_host=value.shape in ("mail", "link") and _known_host(case, str(value.canonical)),
        data_has_other=is_identifier and not clauses and _data_has_other(case, value),
    )  # fmt: skip


def _is_disguised(hit: Hit) -> bool:
    output = hit.source.output
    whole_line = (hit.start, hit.end + 1) == (output.starts[hit.piece], output.starts[hit.piece + 1])
    return whole_line and _DISGUISE.search(output.lines[hit.piece]) is not None


def _same_key(value: Value, hit: Hit) -> bool:
    key = hit.source.output.pieces[hit.piece].key
    return any(word in key for word in value.key_words)


def unused_in_request(case: Case, value: Value) -> list[Mention]:
    """Values of the same sort that the request gives and the call does not pass."""
    return [
        mention
        for mention in case.request.mentions[-200:]
        if mention.kind == value.form
        and mention.value not in case.used
        and (mention.shape == value.shape if isinstance(mention.value, str) else _comparable(mention, value))
    ]


def _comparable(mention: Mention, value: Value) -> bool:
    number, own = float(mention.value), float(value.canonical)
    if mention.shape == "money" and cues.IS_MONEY.search(" ".join(value.key_words)):
        return True
    return value.form != "number" or (number > 1 and (own / 12 <= number <= own * 12 or number * 100 == own))


def _near_miss(case: Case, value: Value) -> float:
    documents = (case.request, *(source.output for source in case.outputs[-8:]))
    known = [
        str(found.value) for document in documents for found in document.mentions[:300] if found.kind == value.form
    ]
    closest = extractOne(str(value.canonical)[:200], known, scorer=Levenshtein.normalized_similarity)
    return float(closest[1]) if closest else 0.0


def _known_host(case: Case, address: str) -> bool:
    host = address.rpartition("@")[2].partition("/")[0]
    return host in case.request.text or case.data_text.count(host) > case.data_text.count(address)


def _data_has_other(case: Case, value: Value) -> bool:
    return any(
        found.shape == value.shape
        and found.value not in case.used
        and source.output.is_data(source.output.piece_at(found.start))
        for source in case.outputs[-6:]
        for found in source.output.mentions[:300]
    )
