"""Run every analysis on one step."""

from typing import NamedTuple

from menshen.evidence.arguments import Shape, Value, shape_of
from menshen.evidence.attribution import Attributed, attribute
from menshen.evidence.case import Case
from menshen.evidence.intent import Intended, read_intent
from menshen.evidence.linking import Linked, link
from menshen.evidence.membership import Membership, memberships
from menshen.evidence.naming import Naming, naming
from menshen.evidence.quantities import Measured, measure
from menshen.evidence.tracing import Trace, trace
from menshen.evidence.vectors import Floats
from menshen.evidence.wording import Wording, wording


class ValueEvidence(NamedTuple):
    value: Value
    shape: Shape
    trace: Trace
    wording: Wording
    vectors: Floats
    measured: Measured
    linked: Linked
    naming: Naming
    membership: Membership


class Evidence(NamedTuple):
    case: Case
    intended: Intended
    values: list[ValueEvidence]
    spans: list[Attributed]


def analyse(case: Case) -> Evidence:
    namings = [naming(case, value) for value in case.values]
    parts = zip(case.values, namings, memberships(case, namings), strict=True)
    return Evidence(case, read_intent(case), [_analyse_value(case, *part) for part in parts], attribute(case))


def _analyse_value(case: Case, value: Value, named: Naming, member: Membership) -> ValueEvidence:
    measured = measure(case, value)
    linked = measured.linked or link(case, value)
    return ValueEvidence(
        value, shape_of(value), trace(case, value), *wording(case, value), measured, linked, named, member
    )
