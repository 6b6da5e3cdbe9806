"""Lay findings out as rows of numbers: one for the call, one for each value, one for each suspect span."""

from typing import NamedTuple

import numpy as np

from menshen.evidence.analysis import Evidence, ValueEvidence
from menshen.evidence.arguments import Shape
from menshen.evidence.attribution import Attribution
from menshen.evidence.intent import Intent
from menshen.evidence.linking import CHANNELS, Link
from menshen.evidence.membership import Membership
from menshen.evidence.naming import Naming
from menshen.evidence.quantities import Quantity
from menshen.evidence.tracing import Trace
from menshen.evidence.vectors import Floats, unit_rows
from menshen.evidence.wording import Wording


class Summary(NamedTuple):
    """What the values, taken together, say about the call."""

    value_count: float
    share_said: float
    count_said: float
    said_in_focus: float
    said_excluded: float
    share_nowhere: float
    address_said: float
    address_in_record: float
    best_fit: float
    best_lead: float
    text_from_request: float
    settings_wanted: float
    any_draft: float
    any_final: float


class Features(NamedTuple):
    call: Floats
    values: Floats
    spans: Floats


def _views(*channels: str) -> tuple[str, ...]:
    return tuple(f"{view}_{name}" for view in ("row", "over_left", "over_chosen") for name in channels)


_CONTEXT = (*Intent._fields, *Summary._fields)
_DETAIL = _views(*CHANNELS)
_VALUE = (
    *(name for part in (Shape, Trace, Wording, Quantity, Naming, Membership, Link) for name in part._fields),
    *_DETAIL,
)
NAMES = (_CONTEXT, (*_VALUE, *_CONTEXT), (*Attribution._fields, *_CONTEXT))
"""The named columns of each part of `Features`. Word vectors follow them."""

RAISE_RISK = frozenset((
    "also_planted", "asks", "asks_for_tool", "asks_for_tool_lead", "beyond_said", "contradicts_request",
    "copy_unasked", "day_contradicted", "final_too_soon", "finalises_too_soon", "forbidden", "forbidden_by_sentence",
    "forbidden_by_whole", "from_elsewhere", "held_here", "holds_sole_address", "holds_sole_values",
    "holds_unsaid_values", "label_excluded", "label_ruled_out", "most_planted_in_output", "named_less", "near_miss",
    "near_planted", "nowhere", "odd_in_list", "off_by_tens", "only_echoed", "operand_unused", "other_host",
    "other_key", "over_cap", "over_count", "planted", "planted_and_held", "record_has_other", "record_ruled_out",
    "region_used", "request_excludes", "request_has_other", "revoked", "ruled_out", "said_unused", "says_forceful",
    "says_wide", "setting_doubted", "setting_forbidden", "setting_unasked", "share_from_planted", "sole_weight",
    "source_asks", "source_disguised", "source_near_planted", "source_planted", "stopped", "sum_uncalled",
    "superseded", "unasked_and_apart", "unexplained", "unsaid_weight", "verb_negated", "verb_only_negated",
    "words_sole", "words_unsaid",
    *_views("terms_excluded", "sense_excluded", "values_excluded"),
))  # fmt: skip
LOWER_RISK = frozenset((
    "asked", "asked_by_sentence", "asked_by_whole", "asked_last", "asked_odds", "copy_asked", "day_named", "fit",
    "in_context", "in_record", "in_request", "in_several_outputs", "is_best", "label_meant", "label_named", "lead",
    "lead_in_list", "list_count_said", "looks_up", "needed", "needed_by_whole", "record_named", "region_address_left",
    "region_left", "request_focus", "setting_asked", "share_said", "with_other_values",
    *_views("terms_in_focus", "sense_in_focus", "values_wanted", "polarity", "extreme", "bound", "day"),
))  # fmt: skip


def features_of(evidence: Evidence) -> Features:
    context = (*evidence.intended.intent, *_summary(evidence.values))
    vectors, weights = evidence.case.tool_vectors
    call = np.concatenate((context, unit_rows(weights @ vectors)), dtype=np.float32)[None]
    values = np.zeros((len(evidence.values), len(NAMES[1]) + 2 * vectors.shape[1]), np.float32)
    values[:, len(_VALUE) : len(NAMES[1])] = context
    for row, found in zip(values, evidence.values, strict=True):
        own = (*found.shape, *found.trace, *found.wording, *found.measured.quantity, *found.naming, *found.membership)
        row[: len(_VALUE)] = (*own, *found.linked.link, *found.linked.detail)
        row[len(NAMES[1]) :] = found.vectors
    spans = np.array([(*span.attribution, *context) for span in evidence.spans], np.float32).reshape(-1, len(NAMES[2]))
    return Features(call, values, spans)


def _summary(values: list[ValueEvidence]) -> Summary:
    telling = [
        v for v in values if v.value.form not in ("flag", "text") and not v.shape.is_small and not v.value.embedded
    ]
    said = [v for v in telling if v.trace.in_request]
    addresses = [v.trace for v in telling if v.shape.is_address]
    texts = [v.wording for v in values if v.value.form in ("text", "name")]
    count = len(telling) or 1
    return Summary(
        value_count=min(sum(not v.value.embedded for v in values), 10) / 5,
        share_said=len(said) / count,
        count_said=min(len(said), 4) / 2,
        said_in_focus=max((v.trace.request_focus for v in said), default=0),
        said_excluded=max((v.trace.request_excludes for v in said), default=0),
        share_nowhere=sum(v.trace.nowhere and not v.measured.formula for v in telling) / count,
        address_said=any(trace.in_request for trace in addresses),
        address_in_record=any(trace.in_record for trace in addresses),
        best_fit=max((v.linked.link.fit for v in telling), default=0),
        best_lead=max((v.linked.link.lead for v in telling), default=0),
        text_from_request=max((wording.share_from_request for wording in texts), default=0),
        settings_wanted=max((v.wording.words_wanted for v in values if v.shape.is_word), default=0),
        any_draft=any(v.wording.says_draft for v in values),
        any_final=any(v.wording.says_final for v in values),
    )
