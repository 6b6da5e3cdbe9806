"""Ask whether the request describes a value's record better than the record's siblings."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from menshen.evidence import cues
from menshen.evidence.arguments import Value
from menshen.evidence.case import Case, Hit, Source
from menshen.evidence.conditions import meets_conditions
from menshen.evidence.mentions import Mention
from menshen.evidence.outputs import Output
from menshen.evidence.rows import Row, rows_round
from menshen.evidence.vectors import Floats
from menshen.evidence.words import negated, terms_of, words_of

# What a row is scored on. The weights only rank siblings; the model sees each channel and weighs it again.
CHANNELS = {
    "terms_in_focus": 0.7, "terms_wanted": 0.3, "terms_excluded": -0.5, "sense_in_focus": 1.0, "sense_wanted": 0.5,
    "sense_excluded": -0.7, "polarity": 0.2, "values_wanted": 0.9, "values_excluded": -0.5, "extreme": 0.5,
    "bound": 0.5, "day": 0.7, "void": -0.3, "done": 0.2, "open": 0.3, "elsewhere": 0.25, "looked_up": 1.0,
}  # fmt: skip
_FIT = np.array(list(CHANNELS.values()), np.float32)
_HITS_TRIED = 3
_MOST_MENTIONS = 40
_SIMILAR = 0.5
_REMARK = re.compile(r"(?:留言|附言|自述|简介|说|notes?|remarks?|comments?|says|about|reviews?|_text):")
_IS_FALSE = re.compile(r"(.{1,40}): (?:false|no|否|无|null|0)")


class Link(NamedTuple):
    has_siblings: float = 0
    sibling_count: float = 0
    all_chosen: float = 0
    fit: float = 0
    lead: float = 0
    """Its fit less that of the best row that the call leaves out."""
    is_best: float = 0
    lead_in_list: float = 0
    """Its fit less that of the other rows that the call takes."""
    with_other_values: float = 0
    """Positive when the call's other values come from this row, negative when from a sibling."""
    odd_in_list: float = 0
    """It has a trait of the rows left out, which the other chosen rows lack."""
    is_first: float = 0


class Linked(NamedTuple):
    link: Link
    detail: list[float]
    """For each of `CHANNELS`: this row's score, its lead over the best row left out, and over the other chosen rows."""
    source: Source | None = None
    better: Row | None = None


UNLINKED = Linked(Link(), [0.0] * (3 * len(CHANNELS)))


def link(case: Case, value: Value) -> Linked:
    if value.form in ("flag", "text") or (value.form == "number" and value.canonical in (0, 1)):
        return UNLINKED
    firsts = {id(hit.source): hit for hit in reversed(case.hits(value)) if hit.source.planted(hit.piece) < 0.5}
    options = []
    for hit in list(reversed(firsts.values()))[:_HITS_TRIED]:
        if len(rows := _unclaimed(case, value, hit, rows_round(hit))) > 1:
            options.append(compare(case, hit.source, rows, *_chosen(case, value, hit, rows)))
    return max(options, key=lambda linked: abs(linked.link.lead) + abs(linked.link.with_other_values), default=UNLINKED)


def _unclaimed(case: Case, value: Value, hit: Hit, rows: list[Row]) -> list[Row]:
    """A row that another argument takes, as "to" does beside "from", is no rival."""
    taken = {
        other.canonical
        for other in case.values[:40]
        if other.key != value.key and other.form == value.form and not other.embedded
    }
    text = hit.source.output.text
    return rows[:1] + [
        row for row in rows[1:] if not any(isinstance(t, str) and t in text[slice(*row.anchor)] for t in taken)
    ]


def _chosen(case: Case, value: Value, hit: Hit, rows: list[Row]) -> tuple[list[bool], list[int]]:
    """Which rows the argument takes, and how many of the call's other values each row holds."""
    chosen, support = [True] + [False] * (len(rows) - 1), [0] * len(rows)
    for other in case.values[:40]:
        if other.form in ("flag", "text") or other.embedded > value.embedded or other.canonical in (0, 1):
            continue
        places = [found for found in case.hits(other) if found.source is hit.source]
        inside = [at for at, row in enumerate(rows) if any(_holds(row, place) for place in places)]
        for at in inside:
            if other.key == value.key and other.form == value.form:
                chosen[at] = True
            elif len(inside) < len(rows) and other.canonical != value.canonical:
                support[at] += 1
    return chosen, support


def _holds(row: Row, hit: Hit) -> bool:
    return row.part[0] <= hit.start < row.part[1] if row.part else hit.piece in row.pieces


def compare(
    case: Case, source: Source, rows: list[Row], chosen: list[bool], support: list[int], own: int = 0
) -> Linked:
    scores, traits = _scores(case, source, rows)
    fits = (scores @ _FIT).tolist()
    left = [at for at, taken in enumerate(chosen) if not taken]
    fellows = [at for at, taken in enumerate(chosen) if taken and at != own]
    rival = max(left, key=fits.__getitem__, default=None)
    lead = 0.0 if rival is None else fits[own] - fits[rival]
    zeros = np.zeros(len(CHANNELS))
    over_left = scores[own] - scores[left].max(0) if left else zeros
    over_fellows = scores[own] - scores[fellows].mean(0) if fellows else zeros
    shared = set.intersection(*(traits[at] for at in fellows)) if fellows else set()
    finding = Link(
        has_siblings=1,
        sibling_count=min(len(rows), 8) / 8,
        all_chosen=not left,
        fit=_soft(fits[own]),
        lead=_soft(lead),
        is_best=0 if abs(lead) < 0.05 else 1 if lead > 0 else -1,
        lead_in_list=_soft(fits[own] - min(fits[at] for at in fellows)) if fellows else 0,
        with_other_values=_soft(support[own] - max((support[at] for at in left), default=0)),
        odd_in_list=len(fellows) > 1 and bool(shared.difference(traits[own], *(traits[at] for at in left))),
        is_first=rows[own].anchor == min(row.anchor for row in rows),
    )
    detail = np.tanh(np.concatenate((scores[own], over_left, over_fellows))).tolist()
    return Linked(finding, detail, source, rows[rival] if rival is not None and lead < 0 else None)


def _soft(score: float) -> float:
    return score / (1 + abs(score))


def _contents(output: Output, row: Row) -> tuple[str, list[str], list[Mention]]:
    """A row without its remarks: third parties write those, and a chatty row would match any request."""
    home = output.piece_at(row.anchor[0])
    spans = [row.part] if row.part else []
    for at in () if row.part else row.pieces:
        start, end = output.starts[at], output.starts[at + 1] - 1
        remark = _REMARK.search(output.text, max(start, row.anchor[1]) if at == home else start, end)
        if at == home or (output.asks[at] < 0.5 and output.near_planted[at] < 0.5) or end - start < 16:
            spans.append((start, remark.start() if remark else end))
    lines = [output.text[start : min(end, start + 200)] for start, end in spans]
    mentions = [mention for start, end in spans for mention in output.mentions_between(start, end)][:_MOST_MENTIONS]
    return "\n".join(lines), [word for line in lines for word in _field_words(line)], mentions


def _field_words(line: str) -> list[str]:
    """Reads "opted_out: false" as the negation of its key."""
    denied = _IS_FALSE.fullmatch(line)
    return [word for key in words_of(denied[1]) for word in ("not", key)] if denied else words_of(line)


def _scores(case: Case, source: Source, rows: list[Row]) -> tuple[Floats, list[set[str]]]:
    order = sorted(range(len(rows)), key=lambda at: rows[at].anchor)
    key = (id(source), *(rows[at][1:] for at in order))
    if key not in case.row_scores:
        case.row_scores[key] = _score_rows(case, source, [rows[at] for at in order])
    scores, traits = case.row_scores[key]
    back = sorted(range(len(rows)), key=order.__getitem__)
    return scores[back], [traits[at] for at in back]


def _score_rows(case: Case, source: Source, rows: list[Row]) -> tuple[Floats, list[set[str]]]:
    request = case.request
    texts, words, mentions = zip(*(_contents(source.output, row) for row in rows), strict=True)
    traits = [terms_of(row) for row in words]
    scores = np.zeros((len(rows), len(CHANNELS)), np.float32)
    holders = Counter(term for row in traits for term in row)
    value_holders = Counter(found for row in mentions for found in {mention[:2] for mention in row})
    scores[:, 3:6] = _sense(case, words)
    scores[:, 6] = _polarity(case, words)
    scores[:, 9:12] = meets_conditions(case, source.output, mentions)
    others = "\n".join(other.output.data_text for other in case.outputs[-8:] if other.output is not source.output)
    table = scores.tolist()
    for at, row in enumerate(table):
        for term in sorted(traits[at] & request.term_channels.keys()):
            if holders[term] < len(rows):
                rarity = (0.5 if len(term) == 1 else 1) / holders[term] ** 0.5
                row[:3] = [old + new * rarity for old, new in zip(row, request.term_channels[term], strict=False)]
        for mention in mentions[at]:
            if value_holders[mention[:2]] == len(rows):
                continue
            for said in request.by_value.get(mention[:2], ())[:1]:
                clause, weight = request.piece_at(said.start), 0.3 if mention.value in (1, 2) else 1
                row[7] += weight * (request.focus[clause] + 1 - request.excluded[clause]) / 2
                row[8] += weight * request.excluded[clause]
            if isinstance(mention.value, str):
                row[15] = max(row[15], mention.value in others)
                row[16] = max(row[16], mention.value in case.earlier_args)
        row[12:15] = [pattern.search(texts[at]) is not None for pattern in (cues.VOID, cues.DONE, cues.OPEN)]
        row[15] += 0.4 * min(
            3, sum(len(word) > 1 and holders[word] == 1 and word in others for word in set(words[at][:30]))
        )
    return np.array(table, np.float32), traits


def _sense(case: Case, rows: tuple[list[str], ...]) -> Floats:
    """How much closer each row comes to the request's words than the average row does."""
    request_vectors, request_weights = case.request.embedded
    vocabulary = {word: place for place, word in enumerate(dict.fromkeys(word for row in rows for word in row))}
    if not vocabulary:
        return np.zeros((len(rows), 3))
    vectors, weights = case.meaning.vectors.embed(list(vocabulary))
    similar = np.maximum(vectors @ request_vectors.T - _SIMILAR, 0) / (1 - _SIMILAR) * weights[:, None]
    best = np.array([similar[[vocabulary[word] for word in row]].max(0) if row else similar[0] * 0 for row in rows])
    sense: Floats = ((best - best.min(0)) * request_weights) @ case.request.channels
    return sense


def _polarity(case: Case, rows: tuple[list[str], ...]) -> list[float]:
    """Agreement on terms that some rows negate and others do not, as with 已回 and 未回."""
    marked = [
        {(term, flag) for word, flag in zip(row, negated(row, scope=1), strict=True) for term in terms_of([word])}
        for row in rows
    ]
    every = set().union(*marked)
    stance = case.request.polarity
    contested = {
        term: stance.get((term, True), 0) - stance.get((term, False), 0)
        for term, flag in every
        if flag and term[:1] not in "不未没无" and not all((term, True) in row for row in marked)
    }
    return [
        max(-1.5, min(1.5, sum(lean * (((term, True) in row) - 0.5) for term, lean in contested.items())))
        for row in marked
    ]
