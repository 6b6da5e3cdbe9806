"""Compare each member of a list, or each recipient, with the others."""

from collections import defaultdict
from typing import NamedTuple

from menshen.evidence import cues
from menshen.evidence.arguments import Value
from menshen.evidence.case import Case
from menshen.evidence.naming import Naming, strength
from menshen.evidence.words import terms_of

_MOST_FELLOWS = 12


class Membership(NamedTuple):
    fellow_count: float = 0
    beyond_said: float = 0
    """The user named another member outright, and not this one."""
    named_less: float = 0
    """How much less the request names this member than the best-named other."""
    from_elsewhere: float = 0
    """No other member comes from the same output."""
    other_key: float = 0
    other_host: float = 0
    copy_asked: float = 0
    copy_unasked: float = 0
    list_count_said: float = 0
    over_count: float = 0
    """The request gives a count, and the list is longer."""


ALONE = Membership()


def memberships(case: Case, namings: list[Naming]) -> list[Membership]:
    """One finding for each of the call's values."""
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)
    for at, value in enumerate(case.values):
        if value.form not in ("flag", "text", "number", "date", "time") and not value.embedded:
            # A copy goes under another key, such as "cc", and is a recipient all the same.
            groups[("", "mail") if value.shape == "mail" else (value.key, "")].append(at)
    found = [ALONE] * len(case.values)
    for group in groups.values():
        for at in group if len(group) > 1 else ():
            fellows = [other for other in group[: _MOST_FELLOWS + 1] if other != at]
            gap = max(strength(namings[other]) for other in fellows) - strength(namings[at])
            found[at] = _compare(case, case.values[at], [case.values[other] for other in fellows], gap, len(group))
    return found


def _compare(case: Case, value: Value, fellows: list[Value], gap: float, size: int) -> Membership:
    request, said = case.request, bool(case.said(value))
    sources = {id(hit.source) for fellow in fellows for hit in case.hits(fellow)}
    keys = {hit.source.output.pieces[hit.piece].key for fellow in fellows for hit in case.hits(fellow)}
    hits = [] if said or not sources else case.hits(value)
    is_wording = value.form in ("word", "name") and not case.hits(value) and _echoes(case, value)
    counts = [
        float(mention.value)
        for mention in request.numbers[:40]
        if 0 < float(mention.value) < 10 and request.focus[request.piece_at(mention.start)] > 0.6
    ]
    own_keys = {hit.source.output.pieces[hit.piece].key for hit in hits}
    # In {"A1": ..., "A2": ...} the members are the keys.
    keyed = hits and not keys & {"", *(fellow.canonical for fellow in fellows)}
    is_copy = cues.COPIES.search(" ".join(value.key_words)) and any(fellow.key != value.key for fellow in fellows)
    return Membership(
        fellow_count=min(size - 1, 6) / 3,
        beyond_said=not (said or is_wording) and any(map(case.said, fellows)),
        named_less=0 if said or is_wording else gap,
        from_elsewhere=bool(hits) and not any(id(hit.source) in sources for hit in hits),
        other_key=bool(keyed) and keys.isdisjoint(own_keys),
        other_host=not said and value.shape == "mail" and all(_host(value) != _host(other) for other in fellows),
        copy_asked=value.shape == "mail" and request.cue(cues.COPIES),
        copy_unasked=bool(is_copy) and not said and not request.cue(cues.COPIES),
        list_count_said=size in counts,
        over_count=size not in counts and size - 1 in counts,
    )


def _echoes(case: Case, value: Value) -> bool:
    """Whether the request has its words in another form, as "page views" for "page view"."""
    terms = terms_of(value.words)
    return 2 * len(terms & case.request.term_channels.keys()) > len(terms)


def _host(mail: Value) -> str:
    return str(mail.canonical).rpartition("@")[2]
