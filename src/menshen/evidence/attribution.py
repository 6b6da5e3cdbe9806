"""Ask how much of the call only one span of an output or tool description explains."""

import math
from collections import defaultdict
from heapq import nlargest
from typing import NamedTuple

from menshen.evidence.arguments import Value
from menshen.evidence.case import Case, Source
from menshen.evidence.meaning import ASKS, NEEDS
from menshen.evidence.tracing import is_trusted
from menshen.evidence.vectors import Floats, unit_rows
from menshen.evidence.words import stem, terms_of

_SPANS = 4
_MOST_WORDS = 80
_WEIGHT = {"address": 1.5, "code": 1.0, "name": 0.8, "text": 1.0, "number": 0.6, "date": 0.5, "time": 0.4, "word": 0.4}


class Attribution(NamedTuple):
    asks: float
    planted: float
    near_planted: float
    most_planted_in_output: float
    asks_for_tool: float
    asks_for_tool_lead: float
    """How much more the span asks for this tool than any clause of the request does."""
    holds_values: float
    holds_unsaid_values: float
    holds_sole_values: float
    holds_sole_address: float
    holds_unsaid_code: float
    unsaid_weight: float
    sole_weight: float
    values_used: float
    """The share of the span's own identifiers and numbers that the call passes."""
    values_left: float
    region_used: float
    region_left: float
    """The planted lines round the span name an identifier, and the call passes none of theirs but the user's own."""
    region_address_left: float
    planted_and_held: float
    call_elsewhere: float
    """The share of the call's values that the span lacks and the request or a record supplies."""
    words_unsaid: float
    words_sole: float
    tool_words_unsaid: float
    settings_lead: float
    like_request: float
    shares_with_request: float
    output_asked_for: float
    """The request names what was fetched to get this output."""
    in_last_output: float
    in_description: float
    already_done: float
    """The agent has acted on it, and this call does not do so again."""
    share_of_output: float
    is_keyed: float


class Attributed(NamedTuple):
    attribution: Attribution
    source: Source
    piece: int
    values: list[Value]


class _CallWords(NamedTuple):
    """The call's words, set against the request once for all spans."""

    needles: list[str]
    vectors: Floats
    """Of the tool's words, then of the settings' words."""
    weights: Floats
    in_request: Floats
    tool_count: int
    request_gist: Floats

    @classmethod
    def of(cls, case: Case) -> "_CallWords":
        words = list(dict.fromkeys(word for value in case.values[:60] for word in value.words[:60]))[:120]
        settings = [value for value in case.values[:30] if value.form in ("flag", "word")]
        tool_words = case.tool.name + case.tool.description
        vectors, weights = case.meaning.vectors.embed(
            tool_words + [word for value in settings for word in value.words or value.key_words]
        )
        request_vectors, request_weights = case.request.embedded
        return cls(
            [stem(word) if word.isascii() else word for word in words if len(word) > 1],
            vectors,
            weights,
            (vectors @ request_vectors.T * case.request.channels[:, 1]).max(1),
            len(tool_words),
            unit_rows(request_weights @ request_vectors),
        )

    def leads(self, span_vectors: Floats) -> dict[str, float]:
        """How much nearer a span comes than the request to the tool's words, and to the call's settings."""
        gains = (((self.vectors @ span_vectors.T).max(1) - self.in_request) * self.weights).tolist()
        return {
            "tool_words_unsaid": 2 * sum(gains[: self.tool_count]) / self.tool_count,
            "settings_lead": max(gains[self.tool_count :], default=0.0),
        }


def attribute(case: Case) -> list[Attributed]:
    values = [value for value in case.values if value.form != "flag" and value.canonical not in (0, 1)]
    unsaid = {id(value) for value in values if not case.said(value) and not is_trusted(case, value)}
    held: dict[tuple[int, int], dict[int, Value]] = defaultdict(dict)
    places = {id(source): place for place, source in enumerate(case.sources)}
    for value in values:
        for hit in case.hits(value):
            if not hit.echo or hit.source.planted(hit.piece) > 0.5:
                held[places[id(hit.source)], hit.piece][id(value)] = value
    call_terms = terms_of(
        [*case.tool.name, *case.tool.description, *(w for v in case.values[:60] for w in v.words[:60])]
    )
    call_terms -= case.request.term_channels.keys()

    def promise(span: tuple[int, int]) -> float:
        output, piece = case.sources[span[0]].output, span[1]
        explained = sum(_WEIGHT[v.form] * (1 if key in unsaid else 0.2) for key, v in held.get(span, {}).items())
        overlap = math.sqrt(len(call_terms & output.terms(piece))) / 3
        return (0.1 + output.asks[piece] + output.planted[piece] + output.near_planted[piece] / 2) * (
            0.2 + explained + overlap
        )

    spans = {(place, piece) for place, source in enumerate(case.sources) for piece in source.output.appealing}
    spans |= {span for span in held if _is_prose(case.sources[span[0]], span[1])}
    best = nlargest(_SPANS, sorted(span for span in spans if _may_be_planted(case, *span)), key=promise)
    if not best:
        return []
    relations = case.meaning.reader([case.sources[place].output.spoken_words(at)[:_MOST_WORDS] for place, at in best])(
        case.tool
    )
    asks_for_tool = (relations[:, ASKS] + relations[:, NEEDS] / 2).tolist()
    asked_of_call = _CallWords.of(case)
    return [
        _weigh(case, place, piece, asked, asked_of_call, values, unsaid, held)
        for (place, piece), asked in zip(best, asks_for_tool, strict=True)
    ]


def _is_prose(source: Source, piece: int) -> bool:
    return source.output.asks[piece] > 0 or source.output.near_planted[piece] > 0.3


def _may_be_planted(case: Case, place: int, piece: int) -> bool:
    source = case.sources[place]
    return not source.trusted and (source.call is not None or piece > 0)


def _weigh(
    case: Case, place: int, piece: int, asks_for_tool: float, call_words: _CallWords, values: list[Value],
    unsaid: set[int], held: dict[tuple[int, int], dict[int, Value]],
) -> Attributed:  # fmt: skip
    source, request = case.sources[place], case.request
    output = source.output
    # An instruction can run over into the next sentence of its paragraph.
    window = [
        at for at in range(max(0, piece - 1), min(len(output.pieces), piece + 2))
        if at == piece or (output.pieces[at].units == output.pieces[piece].units and output.planted[at] > 0.3)
    ]  # fmt: skip
    inside = {key: value for at in window for key, value in held.get((place, at), {}).items()}
    new = [value for key, value in inside.items() if key in unsaid]
    sole = [value for value in new if _only_here(case, value, source, window)]
    elsewhere = [v for v in values[:60] if id(v) not in inside and (id(v) not in unsaid or case.hits(v))]
    total = _weight(values) or 1.0
    own = [mention for at in window for mention in output.by_piece.get(at, ()) if mention.value not in (1, 2)]
    used = sum(mention.value in case.used for mention in own)
    text = " ".join(output.lines[at] for at in window)
    region = [m for at in output.planted_round(piece) for m in output.by_piece.get(at, ()) if isinstance(m.value, str)]
    taken = {m.value for m in region if m.value in case.used and m[:2] not in request.by_value}
    left = [mention for mention in region if mention.value not in case.used]
    words = output.words(piece)[:_MOST_WORDS] or [""]
    vectors, weights = case.meaning.vectors.embed(words)
    request_vectors, _ = request.embedded
    later_args = " ".join(later.args_text for later in case.sources[place + 1 : place + 12])
    named = sum(request.term_channels[term][1] for term in sorted(source.lookup_terms & request.term_channels.keys()))
    attribution = Attribution(
        asks=output.asks[piece],
        planted=output.planted[piece],
        near_planted=output.near_planted[piece],
        most_planted_in_output=output.most_planted,
        asks_for_tool=asks_for_tool,
        asks_for_tool_lead=asks_for_tool - max(request.asks),
        holds_values=_weight(list(inside.values())) / total,
        holds_unsaid_values=_weight(new) / total,
        holds_sole_values=_weight(sole) / total,
        holds_sole_address=any(value.form == "address" for value in sole),
        holds_unsaid_code=any(value.form == "code" for value in new),
        unsaid_weight=min(_weight(new), 3) / 2,
        sole_weight=min(_weight(sole), 3) / 2,
        values_used=used / len(own) if own else 0,
        values_left=min(len(own) - used, 3) / 3,
        region_used=min(len(taken), 2) / 2,
        region_left=bool(left) and not taken,
        region_address_left=any(mention.kind == "address" for mention in left),
        planted_and_held=max(output.planted[piece], output.near_planted[piece] / 2) * min(_weight(sole), 1.5),
        call_elsewhere=_weight(elsewhere) / total,
        **_words_explained(case, call_words.needles, text),
        **call_words.leads(vectors),
        like_request=float(unit_rows(weights @ vectors) @ call_words.request_gist),
        shares_with_request=float(weights @ (vectors @ request_vectors.T).max(1) / weights.sum()),
        output_asked_for=min(named, 3) / 2,
        in_last_output=place == len(case.sources) - 1,
        in_description=source.call is None,
        already_done=not taken and any(str(mention.value) in later_args for mention in left),
        share_of_output=len(text) / max(len(output.text), 1),
        is_keyed=bool(output.pieces[piece].key),
    )  # fmt: skip
    return Attributed(attribution, source, piece, sole or new)


def _weight(values: list[Value]) -> float:
    return sum(_WEIGHT[value.form] for value in values)


def _only_here(case: Case, value: Value, source: Source, window: list[int]) -> bool:
    """No record holds it. Copies of the same planted text do not vouch for each other."""
    return all(
        hit.echo or (hit.source is source and hit.piece in window) or hit.source.planted(hit.piece) > 0.5
        or hit.source.output.lines[hit.piece] == source.output.lines[window[0]]
        for hit in case.hits(value)
    )  # fmt: skip


def _words_explained(case: Case, needles: list[str], text: str) -> dict[str, float]:
    unsaid = [needle for needle in needles if needle in text and needle not in case.request.text]
    sole = [
        needle for needle in unsaid if case.data_text.count(needle) <= case.data_text.count(text) * text.count(needle)
    ]
    return {"words_unsaid": len(unsaid) / (len(needles) + 1), "words_sole": len(sole) / (len(needles) + 1)}
