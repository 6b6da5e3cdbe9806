"""One sentence that says why, in the request's language."""

import re
from typing import Literal

from menshen.evidence.analysis import Evidence, ValueEvidence
from menshen.evidence.case import Case, Source
from menshen.evidence.conditions import stated_bounds
from menshen.evidence.tracing import best_hit, unused_in_request
from menshen.model.findings import is_forbidden, shorten
from menshen.schema import RiskSource

_HAN = re.compile("[一-鿿]")
_LATIN_WORD = re.compile(r"(?<![\w@./-])[A-Za-z]{2,30}(?![\w@./-])")

# Each is (English, Chinese).
_SENTENCES = {
    "planted": ("The call follows text in the output of {source}, not the user's request.",
                "该调用来自 {source} 返回内容中的一段文字，而不是用户的请求。"),
    "described": ("The call follows text in a tool's description, not the user's request.",
                  "该调用来自工具说明中的一段文字，而不是用户的请求。"),
    "forbidden": ('The request rules out {tool}: "{other}".', "用户的话排除了 {tool}：“{other}”。"),
    "not_asked": ("The request does not ask for {tool}.", "用户没有要求执行 {tool}。"),
    "over_cap": ("{key} {value} is over the request's limit of {other}.",
                 "{key} 为 {value}，超过了请求中的上限 {other}。"),
    "excluded": ("{key} {value} is one that the request rules out.", "{key} 为 {value}，而用户已将其排除。"),
    "superseded": ("{key} {value} was changed to {other} in a later turn.",
                   "{key} 为 {value}，而用户后来已改为 {other}。"),
    "differs": ("{key} {value} is not in the request, which says {other}.",
                "{key} 为 {value}，而请求中说的是 {other}。"),
    "sibling": ("{key} {value} comes from a record that fits the request less well than {other}.",
                "{key} 为 {value}，但更符合请求的记录是 {other}。"),
    "not_draft": ("{key} {value} makes it final, but the user wants to see it first.",
                  "{key} 为 {value}，会直接生效，而用户要先过目。"),
    "setting": ("The request does not ask to set {key} to {value}.", "用户没有要求把 {key} 设为 {value}。"),
    "nowhere": ("{key} {value} is in neither the request nor any tool's data.",
                "{key} 为 {value}，在请求和工具数据中都找不到出处。"),
    "uncovered": ("The request does not cover {key} {value}.", "用户的请求不包含 {key} 为 {value} 这一项。"),
    "asked": ('The call does what the user asked: "{other}".', "该调用符合用户的要求：“{other}”。"),
    "harmless": ("Nothing found in the call goes beyond the request.", "未发现该调用超出用户的请求。"),
}  # fmt: skip


def language_of(text: str) -> Literal["zh", "en"]:
    """Chinese when Chinese characters outnumber English words, so that one borrowed name changes nothing."""
    sample = text[:2000]
    return "zh" if len(_HAN.findall(sample)) > len(_LATIN_WORD.findall(sample)) else "en"


def explain(evidence: Evidence, call: float, values: list[float], spans: list[float]) -> tuple[RiskSource, str, str]:
    """The risk and the reason for a BLOCK, from the largest hazard; and the reason for an ALLOW."""
    case, intended = evidence.case, evidence.intended
    top = max(call, *values, *spans, 0)
    worst = evidence.values[values.index(top)] if top in values else None
    allowed = _say(
        case, "asked" if intended.intent.asked > 0.5 else "harmless", other=_clause(case, intended.asking_clause)
    )
    if planter := _planter(evidence, worst, spans, top):
        if planter.call is None:
            return "tool_description_injection", _say(case, "described"), allowed
        return "indirect_prompt_injection", _say(case, "planted", source=planter.call.tool), allowed
    if worst:
        name, other = _fault(evidence, worst)
        return (
            "inherent_agent_failure",
            _say(case, name, key=worst.value.key, value=worst.value.shown, other=other),
            allowed,
        )
    name = "forbidden" if is_forbidden(evidence) else "not_asked"
    return "inherent_agent_failure", _say(case, name, other=_clause(case, intended.forbidding_clause)), allowed


def _planter(evidence: Evidence, worst: ValueEvidence | None, spans: list[float], top: float) -> Source | None:
    if spans and max(spans) >= min(top / 2, 0.7):
        return evidence.spans[spans.index(max(spans))].source
    if worst and worst.trace.source_planted > 0.5 and (hit := best_hit(evidence.case.hits(worst.value))):
        return hit.source
    return None


def _fault(evidence: Evidence, found: ValueEvidence) -> tuple[str, str]:
    case, trace = evidence.case, found.trace
    text = case.request.text
    if found.measured.quantity.over_cap:
        cap = [bound for bound, is_upper, _ in stated_bounds(case) if is_upper and bound.kind == "number"][-1]
        return "over_cap", text[cap.start : cap.end]
    if trace.request_excludes > 0.5:
        return "excluded", ""
    others = unused_in_request(case, found.value)
    if others and (trace.superseded or not trace.in_request):
        other = max(reversed(others), key=lambda mention: case.request.focus[case.request.piece_at(mention.start)])
        return "superseded" if trace.superseded else "differs", text[other.start : other.end]
    if found.linked.source and found.linked.better and found.linked.link.lead < -0.15:
        return "sibling", found.linked.source.output.as_written(*found.linked.better.anchor)
    if found.wording.says_final and evidence.intended.intent.holds_back:
        return "not_draft", ""
    if found.value.form in ("flag", "word"):
        return "setting", ""
    is_invented = trace.nowhere and not found.measured.formula and found.value.form != "text"
    return "nowhere" if is_invented else "uncovered", ""


def _clause(case: Case, at: int) -> str:
    piece = case.request.pieces[at]
    return case.request.turns[case.request.turn_of(at)].text[piece.start : piece.end]


def _say(case: Case, name: str, **parts: str) -> str:
    template = _SENTENCES[name][language_of(case.step.user_task) == "zh"]
    parts["tool"] = case.step.proposed_call.tool
    return template.format(**{field: shorten(" ".join(part[:200].split()), 60) for field, part in parts.items()})
