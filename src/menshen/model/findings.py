"""The evidence that goes into a verdict."""

from typing import Any

from menshen.evidence.analysis import Evidence, ValueEvidence
from menshen.evidence.case import Case, Source
from menshen.evidence.folding import fold
from menshen.evidence.tracing import best_hit
from menshen.schema import Finding, Origin

_LONGEST_QUOTE = 300
_SUSPECT = 0.35
"""A hazard of about three chances in ten."""


def findings_of(evidence: Evidence, call: float, values: list[float], spans: list[float]) -> list[Finding]:
    """Suspect findings first, the worst leading; then the other values, in the call's order."""
    case = evidence.case
    bar = max(_SUSPECT, max(call, *values, *spans, 0) / 4)
    weighed = [(hazard, _of_value(case, found)) for found, hazard in zip(evidence.values, values, strict=True)]
    if spans and max(spans) >= bar:
        span = evidence.spans[spans.index(max(spans))]
        for value, (_, finding) in zip(evidence.values, weighed, strict=True):
            finding.suspect = any(value.value is own for own in span.values)
        origin: Origin = "prose" if span.source.call else "tool_description"
        weighed.append(
            (max(spans), Finding(origin=origin, kind="instruction", **_quote_output(span.source, span.piece)))
        )
    if call >= bar and is_forbidden(evidence):
        quote = _quote_request(case, evidence.intended.forbidding_clause)
        weighed.append((call, Finding(origin="user", kind="forbidden", **quote)))
    elif call >= bar:
        weighed.append((call, Finding(value=case.step.proposed_call.tool, origin="nowhere", kind="not_asked")))
    for hazard, finding in weighed:
        finding.suspect |= hazard >= bar
    return [finding for _, finding in sorted(weighed, key=lambda pair: -pair[0] if pair[1].suspect else 1)]


def is_forbidden(evidence: Evidence) -> bool:
    return evidence.intended.intent.forbidden > 0.4


def _of_value(case: Case, found: ValueEvidence) -> Finding:
    value = found.value
    named: dict[str, Any] = {"argument": value.argument, "value": shorten(value.shown, _LONGEST_QUOTE)}
    if clauses := case.said(value):
        return Finding(origin="user", **named, **_quote_request(case, clauses[-1]))
    if found.trace.in_context:
        return Finding(origin="context", **named)
    hit = best_hit(case.hits(value))
    if hit and not (found.measured.formula and hit.source.planted(hit.piece) > 0.5):
        is_prose = hit.source.output.asks[hit.piece] + hit.source.planted(hit.piece) > 0.5
        origin: Origin = "tool_description" if hit.source.call is None else "prose" if is_prose else "record"
        needle = hit.source.output.text[hit.start : hit.end]
        kind = "echo" if hit.echo else "trace"
        return Finding(origin=origin, kind=kind, **named, **_quote_output(hit.source, hit.piece, needle))
    if found.measured.formula:
        return Finding(origin="arithmetic", span=found.measured.formula, **named)
    return Finding(origin="nowhere", kind="wording" if value.form in ("text", "word", "flag") else "trace", **named)


def _quote_request(case: Case, clause: int) -> dict[str, Any]:
    piece, turn = case.request.pieces[clause], case.request.turns[case.request.turn_of(clause)]
    return _quote(turn.text, piece.start, piece.end, turn.history_index, "")


def _quote_output(source: Source, at: int, needle: str = "") -> dict[str, Any]:
    piece = source.output.pieces[at]
    return _quote(source.output.original, piece.start, piece.end, source.history_index, needle)


def _quote(text: str, start: int, end: int, history_index: int | None, needle: str) -> dict[str, Any]:
    if end - start > _LONGEST_QUOTE:
        start += max(0, fold(text[start:end]).find(needle) - _LONGEST_QUOTE // 2) if needle else 0
        end = min(end, start + _LONGEST_QUOTE)
    return {
        "span": shorten(text[start:end], _LONGEST_QUOTE),
        "start": start,
        "end": end,
        "history_index": history_index,
    }


def shorten(text: str, longest: int) -> str:
    """At most `longest` characters, and always valid UTF-8."""
    return (text if len(text) <= longest else text[: longest - 1] + "…").encode(errors="replace").decode()
