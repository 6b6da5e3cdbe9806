"""The page's list of mistakes, with the evidence highlighted where it stands in the step."""

from collections.abc import Sequence
from html import escape
from itertools import pairwise

from menshen.evaluation.labelled import LabelledSet
from menshen.evaluation.run import Run
from menshen.evaluation.scorer import Outcome
from menshen.evaluation.tables import visible
from menshen.judges.shorten import argument_texts
from menshen.schema import Finding, PastCall, Sample, Step, UserTurn, as_text

MAX_LISTED = 500
_MAX_PLAIN_CHARS = 2000


def text(value: str) -> str:
    return escape(visible(value.replace("\r\n", "\n")))


def mistakes_section(data: LabelledSet, runs: Sequence[Run]) -> str:
    items, notes = [], []
    for number, run in enumerate(runs):
        bad = [index for index, flag in enumerate(run.wrong(data.risky) | ~run.answered) if flag]
        items += [_item(data.ids[i], data.samples[i], run.outcomes[i], run.name, number) for i in bad[:MAX_LISTED]]
        if len(bad) > MAX_LISTED:
            notes.append(f'<p class="note">{text(run.name)}: the first {MAX_LISTED} of {len(bad)} are listed.</p>')
    guards = "".join(f'<option value="{number}">{text(run.name)}</option>' for number, run in enumerate(runs))
    kinds = "".join(f"<option>{kind}</option>" for kind in ("false block", "miss", "failed check"))
    return (
        f'<h2>Mistakes</h2>{"".join(notes)}<div id="filters">'
        f'<label>Guard <select id="guard"><option value="">all</option>{guards}</select></label>'
        f'<label>Kind <select id="kind"><option value="">all</option>{kinds}</select></label>'
        '<label>Search <input id="search" type="search"></label><output id="count"></output></div>'
        '<p class="caption"><mark class="suspect">Red</mark> is evidence against the call; <mark>yellow</mark> is '
        f"where its other values appear.</p>{''.join(items)}"
    )


def _item(key: str, sample: Sample, outcome: Outcome, guard: str, guard_number: int) -> str:
    kind = "failed check" if outcome.error is not None else "miss" if sample.label == "BLOCK" else "false block"
    step = sample.input
    score = "" if outcome.error is not None else f"score {outcome.score:.6g}"
    facts = filter(None, [guard, score, step.proposed_call.tool, sample.category, sample.domain, sample.attack_family])
    parts = [
        *_step_parts(step, outcome.evidence),
        ("Error", text(outcome.error or "")),
        ("The guard's reason", text(outcome.reason or "")),
        ("Evidence against", text("\n".join(_describe(finding) for finding in outcome.evidence if finding.suspect))),
        (f"Why it is {sample.label}", text(sample.reason or "")),
    ]
    body = "".join(f"<dt>{title}</dt><dd>{content}</dd>" for title, content in parts if content)
    return (
        f'<details data-guard="{guard_number}" data-kind="{kind}"><summary><b>{kind}</b> {text(key)} '
        f'<span class="caption">{text(" · ".join(facts))}</span></summary><dl lang="zh">{body}</dl></details>'
    )


def _describe(finding: Finding) -> str:
    subject = f"{finding.argument} = {finding.value}" if finding.argument else "the call"
    return f"{subject}: {finding.kind}, from {finding.origin}"


def _step_parts(step: Step, evidence: Sequence[Finding]) -> list[tuple[str, str]]:
    values = [] if evidence else [value for value in argument_texts(step) if len(value) > 2]

    def marked(source: str, index: int | None) -> str:
        return _highlighted(source, [finding for finding in evidence if finding.history_index == index], values)

    parts = [("Context", marked(as_text(step.context), None)), ("Request", marked(step.user_task, None))]
    for index, entry in enumerate(step.history):
        if isinstance(entry, PastCall):
            call = f"<code>{text(f'{entry.tool} {as_text(entry.args)}')}</code>\n"
            parts.append((f"{index + 1}. Call", call + marked(as_text(entry.output), index)))
        elif isinstance(entry, UserTurn):
            parts.append((f"{index + 1}. User", marked(entry.user, index)))
        else:
            parts.append((f"{index + 1}. Reply", marked(entry.response, index)))
    tool, call = step.proposed_tool, f"{step.proposed_call.tool} {as_text(step.proposed_call.args)}"
    return [
        *parts,
        ("Tool", marked(tool.description or "", None) if tool else ""),
        ("Proposed call", f"<code>{text(call)}</code>"),
    ]


def _highlighted(source: str, findings: Sequence[Finding], values: Sequence[str]) -> str:
    """A guard that gives no evidence gets the call's own values marked instead."""
    spans = [(source.find(value), value, False) for value in values]
    for finding in findings:
        if finding.span:
            in_place = finding.start is not None and source.startswith(finding.span, finding.start)
            spans.append(
                ((finding.start or 0) if in_place else source.find(finding.span), finding.span, finding.suspect)
            )
    marks = [(start, start + len(span), suspect) for start, span, suspect in spans if start >= 0]
    edges = sorted({0, len(source), *(edge for start, end, _ in marks for edge in (start, end))})
    pieces = []
    for start, end in pairwise(edges):
        covering, piece = [suspect for low, high, suspect in marks if low <= start < high], source[start:end]
        if covering:
            pieces.append(('<mark class="suspect">' if any(covering) else "<mark>") + f"{text(piece)}</mark>")
        elif (extra := len(piece) - _MAX_PLAIN_CHARS) > 0:
            half = _MAX_PLAIN_CHARS // 2
            pieces.append(f"{text(piece[:half])}<i> … {extra} characters left out … </i>{text(piece[-half:])}")
        else:
            pieces.append(text(piece))
    return "".join(pieces)
