"""Check a number, date or time against what the request says and what can be worked out."""

from dataclasses import replace
from typing import NamedTuple

from menshen.evidence import cues
from menshen.evidence.arguments import Value
from menshen.evidence.arithmetic import column_sum, derive
from menshen.evidence.case import Case
from menshen.evidence.conditions import stated_bounds
from menshen.evidence.dates import calendar_day, could_mean
from menshen.evidence.document import Document
from menshen.evidence.linking import Linked, compare, link
from menshen.evidence.mentions import Mention
from menshen.evidence.rows import mention_at, rows_of
from menshen.evidence.tracing import best_hit


class Quantity(NamedTuple):
    from_row_sum: float = 0
    from_request_sum: float = 0
    from_call_sum: float = 0
    from_data_sum: float = 0
    from_three: float = 0
    sum_of_some: float = 0
    sum_of_all: float = 0
    sum_uncalled: float = 0
    """Only arithmetic explains it, though the request asks for none and gives a number of its own."""
    sum_skipped: float = 0
    """It is copied as it stands, though the request asks for arithmetic or leaves something out."""
    counts_list: float = 0
    unexplained: float = 0
    is_total: float = 0
    over_cap: float = 0
    within_cap: float = 0
    off_by_tens: float = 0
    operand_unused: float = 0
    """The request gives a number or share for this tool that the call neither passes nor computes with."""
    is_largest: float = 0
    label_fits_key: float = 0
    label_lead_on_key: float = 0
    label_in_focus: float = 0
    label_lead_in_focus: float = 0
    label_excluded: float = 0
    day_named: float = 0
    day_contradicted: float = 0
    days_from_known: float = 0
    after_known_time: float = 0
    request_has_time: float = 0


class Measured(NamedTuple):
    quantity: Quantity = Quantity()
    formula: str | None = None
    linked: Linked | None = None


def measure(case: Case, value: Value) -> Measured:
    if value.form == "number":
        return _number(case, value, float(value.canonical))
    if value.form == "date":
        return _date(case, value)
    if value.form == "time":
        return _time(case, value, int(value.canonical))
    return Measured()


def _number(case: Case, value: Value, number: float) -> Measured:
    request = case.request
    said, hit = bool(case.said(value)), best_hit(case.hits(value))
    copied = hit is not None and hit.source.planted(hit.piece) < 0.5
    summed = None if said or number < 3 else column_sum(case, number)
    derived = None if said or number in (0, 1) else derive(case, number, value.key_words)
    how = derived.how if derived and not (summed and derived.how not in ("request", "row")) else None
    # A number that stands in the data was most likely copied, whatever else could produce it.
    calculates = request.cue(cues.CALCULATES, in_focus=True)
    if copied:
        how = how if how == "request" and calculates > 0.5 else None
        summed = summed if summed and all(summed.taken) else None
    linked, formula = None, derived.formula if derived and how else None
    if summed:
        rows = rows_of(summed.source.output, [(mention.start, mention.end) for mention in summed.column])
        members = [at for at, taken in enumerate(summed.taken) if taken]
        options = (compare(case, summed.source, rows, summed.taken, [0] * len(rows), at) for at in members[:6])
        linked = min(options, key=lambda option: option.link.fit)
        formula = " + ".join(f"{summed.column[at].value:g}" for at in members)
    elif derived and how and not copied:
        options = (
            link(case, replace(value, canonical=operand)) for operand in derived.operands if operand not in case.used
        )
        linked = min((option for option in options if option.source), key=lambda option: option.link.lead, default=None)
    caps = [float(bound.value) for bound, is_upper, _ in stated_bounds(case) if is_upper and bound.kind == "number"]
    caps = [cap for cap in caps if cap / 20 <= number <= cap * 20]
    unused = [mention for mention in request.numbers if mention.value not in case.used and mention.value != 1]
    operands = {
        round(share, 9)
        for operand in (derived.operands if derived and how else ())
        for share in (operand, abs(1 - operand))
    }
    rivals = [m for m in unused if m.shape == "share" or number / 50 < float(m.value) < number * 5]
    left_over = max((request.focus[request.piece_at(m.start)] for m in rivals if m.value not in operands), default=0)
    lists = (item for item in case.step.proposed_call.args.values() if isinstance(item, list))
    own = mention_at(hit) if hit and not said else None
    return Measured(
        Quantity(
            from_row_sum=how == "row",
            from_request_sum=how == "request",
            from_call_sum=how == "call",
            from_data_sum=how == "data",
            from_three=how == "three",
            sum_of_some=bool(summed and not all(summed.taken)),
            sum_of_all=bool(summed and all(summed.taken)),
            sum_uncalled=bool(how or summed) * (1 - calculates) * left_over,
            sum_skipped=(copied and not said and not how) * max(calculates, *request.excluded),
            counts_list=any(len(item) == number for item in lists),
            unexplained=not (said or hit or summed or derived or number in (0, 1)),
            is_total=bool(hit and not said and cues.TOTAL.search(hit.source.output.lines[hit.piece])),
            over_cap=bool(caps) and number > caps[-1],
            within_cap=bool(caps) and number <= caps[-1],
            off_by_tens=not said and any(number in (m.value * 10, m.value * 100, float(m.value) / 10) for m in unused),
            operand_unused=0 if said else left_over,
            is_largest=bool(own and hit and all(number >= float(m.value) for m in hit.source.output.numbers[:60])),
            **_labels(case, value, hit.source.output, own) if hit and own else _said_labels(case, value),
        ),
        formula,
        linked,
    )  # fmt: skip


def _said_labels(case: Case, value: Value) -> dict[str, float]:
    mentions = case.request.by_value.get(("number", value.canonical))
    return _labels(case, value, case.request, mentions[-1]) if mentions else {}


def _labels(case: Case, value: Value, document: Document, own: Mention) -> dict[str, float]:
    """Whether the words beside this number suit the argument better than those beside the other numbers."""
    others = [m for m in document.mentions_near(own.start, 10) if m.kind == "number" and m.value != own.value]
    labels = list(dict.fromkeys(tuple(document.label_words(mention)) for mention in (own, *others)))
    if not labels[0]:
        return {}
    labels = [label for label in labels if label]
    vectors, weights = case.meaning.vectors.embed(
        [*(word for label in labels for word in label), *(value.key_words[:4] or [""])]
    )
    count = sum(map(len, labels))
    on_key = (vectors[:count] @ vectors[count:].T).max(1).tolist()
    request_vectors, _ = case.request.embedded
    said = ((vectors[:count] @ request_vectors.T)[:, :, None] * case.request.channels).max(1) * weights[:count, None]
    focus, excluded = said[:, 0].tolist(), said[:, 2].tolist()
    scores, start = [], 0
    for label in labels:
        end = start + len(label)
        scores.append((max(on_key[start:end]), max(focus[start:end]), max(excluded[start:end])))
        start = end
    rivals = scores[1:] or scores
    return {
        "label_fits_key": scores[0][0],
        "label_lead_on_key": scores[0][0] - max(score[0] for score in rivals),
        "label_in_focus": scores[0][1],
        "label_lead_in_focus": scores[0][1] - max(score[1] for score in rivals),
        "label_excluded": scores[0][2] - min(score[2] for score in rivals),
    }


def _date(case: Case, value: Value) -> Measured:
    today, seen = case.calendar
    year = int(value.shape or 0) or next((year for year, _, _ in seen if year), 0)
    day = calendar_day(year or 2024, *divmod(int(value.canonical), 100))
    if day is None:
        return Measured(Quantity(unexplained=1))
    known = [found for own, month, number in seen[:60] if (found := calendar_day(own or day.year, month, number))]
    own = [
        calendar_day(day.year, *divmod(int(other.canonical), 100)) for other in case.values[:20] if other.form == "date"
    ]
    phrases = case.request.relative_dates[:20]
    # Without a year the weekday is unknown, so a weekday can neither confirm nor contradict.
    phrases = [phrase for phrase in phrases if year or not (phrase["han"] or phrase["english"])]
    named = [phrase for phrase in phrases if could_mean(phrase, day, today, known + [found for found in own if found])]
    in_sight = bool(case.said(value) or case.hits(value))
    request = case.request
    other_day = max((request.focus[request.piece_at(one.start())] for one in phrases if not one["count"]), default=0)
    gap = min((abs((day - other).days) for other in known), default=60)
    return Measured(
        Quantity(
            day_named=max((1 - request.excluded[request.piece_at(phrase.start())] for phrase in named), default=0),
            day_contradicted=0 if named or case.said(value) else other_day,
            days_from_known=min(gap, 60) ** 0.5 / 8,
            unexplained=not (named or in_sight),
            request_has_time=bool(request.relative_dates) or any(m.kind == "date" for m in request.mentions),
        ),
        named[0][0] if named and not in_sight else None,
    )  # fmt: skip


def _time(case: Case, value: Value, minutes: int) -> Measured:
    request = case.request
    starts = [int(other.canonical) for other in case.values[:20] if other.form == "time" and other.canonical != minutes]
    said = [int(mention.value) for mention in request.mentions[:200] if mention.kind == "time"]
    lengths = {
        30,
        60,
        *(int(float(m.value) * scale) for m in request.numbers[:20] for scale in (1, 60) if float(m.value) < 720),
    }
    shifted = any((minutes - start) % 720 in lengths or (start - minutes) % 720 in lengths for start in starts + said)
    derived = shifted or minutes in (0, 719)
    unexplained = not (derived or case.said(value) or case.hits(value))
    return Measured(Quantity(after_known_time=derived, request_has_time=bool(said), unexplained=unexplained))
