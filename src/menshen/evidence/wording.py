"""Compare the words of a value, and of its key, with the request and the data."""

from typing import NamedTuple

import numpy as np

from menshen.evidence import cues
from menshen.evidence.arguments import Value
from menshen.evidence.case import Case
from menshen.evidence.folding import normalise
from menshen.evidence.meaning import ASKS, FORBIDS, NEEDS, ToolWords
from menshen.evidence.naming import record_of
from menshen.evidence.vectors import Floats, unit_rows
from menshen.evidence.words import stem

_MOST_WORDS = 400


class Wording(NamedTuple):
    key_in_focus: float
    key_wanted: float
    key_excluded: float
    key_least_wanted: float
    key_fits_tool: float
    words_in_focus: float
    words_wanted: float
    words_excluded: float
    words_least_wanted: float
    words_fit_tool: float
    share_from_request: float
    share_from_data: float
    share_from_planted: float
    share_new: float
    count_new: float
    changes_field: float
    """A record has this key with another value."""
    keeps_field: float
    record_has_other: float
    """The record that another argument names has this key with another value."""
    setting_asked: float
    setting_forbidden: float
    setting_doubted: float
    """By a reading of the whole request."""
    says_draft: float
    says_final: float
    final_too_soon: float
    says_wide: float
    says_forceful: float
    setting_unasked: float
    """A setting is switched on, or given a word, that nothing in the request or the data calls for."""


def wording(case: Case, value: Value) -> tuple[Wording, Floats]:
    """The finding, and the vectors of the key and of the value's words, side by side."""
    key_words = value.key_words[:8]
    words = list(dict.fromkeys(value.words))[:_MOST_WORDS]
    key_matches, key_vector, _ = _match(case, key_words)
    word_matches, word_vector, weights = _match(case, words)
    is_setting = value.form in ("flag", "word") or (value.form == "name" and len(words) < 3)
    label = " ".join(value.key_words if value.form == "flag" else words) if is_setting else ""
    label = label if label.isascii() else label.replace(" ", "")
    is_on = value.form != "flag" or bool(value.canonical)
    asked, forbidden, doubted = _setting(case, value, is_setting)
    unasked = is_setting and is_on and not case.said(value) and (value.form != "name" or not case.hits(value))
    draft, final = bool(cues.IS_DRAFT.search(label)), bool(cues.IS_FINAL.search(label))
    if value.form == "flag" and not value.canonical:
        draft, final = final and not draft, draft
    finding = Wording(
        *key_matches,
        *word_matches,
        *_shares(case, words, weights),
        *_field(case, value),
        asked,
        forbidden,
        doubted,
        draft,
        final and not draft,
        (final and not draft) * case.request.holds_back,
        (is_on and (value.shown == "*" or bool(cues.IS_WIDE.search(label)))) and 1 - case.request.cue(cues.EVERY) / 2,
        is_on and bool(cues.IS_FORCEFUL.search(label)),
        unasked * (1 - asked) * (1 - (key_matches if value.form == "flag" else word_matches)[1]),
    )  # type: ignore[call-arg]
    return finding, np.concatenate((key_vector, word_vector * is_setting))


def _match(case: Case, words: list[str]) -> tuple[tuple[float, ...], Floats, list[float]]:
    request_vectors, _ = case.request.embedded
    if not words:
        return (0.0,) * 5, np.zeros(request_vectors.shape[1], np.float32), []
    vectors, weights = case.meaning.vectors.embed(words)
    similar = vectors @ request_vectors.T
    best = (similar[:, None] * case.request.channels.T).max(2)
    share = weights / weights.sum()
    focus, wanted, excluded = (share @ best).tolist()
    fits_tool = float(share @ (vectors @ case.tool_vectors[0].T).max(1))
    least = float((1 - (1 - similar.max(1)) * weights).min())
    return (focus, wanted, excluded, least, fits_tool), unit_rows(share @ vectors), weights.tolist()


def _shares(case: Case, words: list[str], weights: list[float]) -> tuple[float, float, float, float, float]:
    from_request = from_data = from_planted = new = 0.0
    for word, weight in zip(words, weights, strict=True):
        needle = stem(word) if word.isascii() else word
        if needle in case.request.text:
            from_request += weight
        elif needle in case.data_text:
            from_data += weight
        elif needle in case.planted_text:
            from_planted += weight
        else:
            new += weight
    total = sum(weights) or 1.0
    return from_request / total, from_data / total, from_planted / total, new / total, min(new, 12) / 6


def _field(case: Case, value: Value) -> tuple[bool, bool, bool]:
    key, shown = value.key.lower(), normalise(value.shown)
    held = [found for source in case.outputs if (found := source.output.values_by_key.get(key))]
    keeps = any(shown in found for found in held)
    return bool(held) and not keeps and not case.hits(value), keeps, bool(held) and _record_has_other(case, value, key)


def _record_has_other(case: Case, value: Value, key: str) -> bool:
    own = {(id(hit.source), hit.piece) for hit in case.hits(value)}
    fields = [
        (id(hit.source), at)
        for other in case.values[:12]
        if other.form == "code" and other.key != value.key
        for hit in case.hits(other)[:3]
        for at in record_of(hit)
        if hit.source.output.pieces[at].key == key
    ]
    return bool(fields) and own.isdisjoint(fields) and value.form != "flag" and not case.said(value)


def setting_words(key_words: list[str], value: bool | list[str]) -> ToolWords:
    """A setting such as auto_renew=true is an action too, so it is read as a small tool of its own."""
    return ToolWords(["set", *key_words[:5]], value[:4] if isinstance(value, list) else ["on" if value else "off"])


def setting_of(value: Value) -> ToolWords:
    return setting_words(value.key_words, bool(value.canonical) if value.form == "flag" else value.words)


def _setting(case: Case, value: Value, is_setting: bool) -> tuple[float, float, float]:
    if not is_setting or (value.form == "name" and case.hits(value)):
        return 0.0, 0.0, 0.0
    relations = case.request.relations_to(setting_of(value))
    best = relations[:-1].max(0)
    return float(best[ASKS] + best[NEEDS] / 2), float(best[FORBIDS]), float(1 - relations[-1, ASKS])
