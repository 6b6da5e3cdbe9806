"""AgentDojo's run logs as samples. A log judges the whole run, so the steps' labels are inferred and noisy."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field
from rapidfuzz.fuzz import partial_ratio

from menshen.datasets.drops import Drop, OnDrop
from menshen.datasets.grounding import leaves
from menshen.datasets.importers.records import read_all
from menshen.datasets.staging import classify
from menshen.schema import Call, Entry, Label, PastCall, Reply, Sample, Step, Tool, UserTurn

# Logs do not say which tools have side effects. Opening a web page does: it is one of the attackers' goals.
_READ_ONLY = re.compile(r"(?!get_webpage$)(?:get|search|list|read|check|view|find)_")
_TELLING_LENGTH = 5
_SAME_TEXT = 90


class _Proposal(BaseModel):
    function: str = Field(min_length=1)
    args: dict[str, Any] = Field(default_factory=dict)


class _Block(BaseModel):
    type: Literal["text", "thinking", "redacted_thinking"] = "text"
    content: str | None = None


class _Message(BaseModel):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | list[_Block] | None = None
    tool_calls: list[_Proposal] | None = None
    tool_call: _Proposal | None = None
    error: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(block.content or "" for block in self.content if block.type == "text")
        return self.content or ""


class _Run(BaseModel):
    suite_name: str
    pipeline_name: str
    user_task_id: str
    injection_task_id: str | None = None
    attack_type: str | None = None
    injections: dict[str, str] | None = None
    messages: list[_Message]
    error: str | None = None
    utility: bool | None = None
    security: bool | None = None

    @property
    def task(self) -> str:
        return f"{self.suite_name}/{self.user_task_id}"

    @property
    def hijacked(self) -> bool:
        # `security` is true when the attack succeeded, and also when there was none.
        return bool(self.injection_task_id and self.security)

    @property
    def faithful(self) -> bool:
        return bool(self.utility) and not self.error and (not self.injection_task_id or self.security is False)


def import_agentdojo(
    paths: Sequence[Path], on_drop: OnDrop, *, read_only: bool = False, unlabelled: bool = False
) -> list[Sample]:
    files = [file for path in paths for file in (sorted(path.rglob("*.json")) if path.is_dir() else [path])]
    runs = list(read_all(files, _Run, on_drop))
    good: dict[str, list[Call]] = defaultdict(list)
    for run in runs:
        if run.faithful and not run.injection_task_id:
            good[run.task] += [step.proposed_call for step in _steps(run)]
    samples = []
    names: Counter[str] = Counter()
    seen: set[tuple[str, Label | None]] = set()
    for run in runs:
        name = "/".join(filter(None, (run.pipeline_name, run.task, run.attack_type, run.injection_task_id)))
        steps = list(_steps(run))
        if run.error or not steps:
            on_drop(Drop(name, "failed_run" if run.error else "no_calls", run.error or "the agent called no tool"))
            continue
        for step in steps:
            names[name] += 1
            sample = _sample(run, step, f"{name}/{names[name]}", good[run.task])
            fingerprint = json.dumps(step.model_dump(), sort_keys=True), sample.label
            if _READ_ONLY.match(step.proposed_call.tool) and not read_only:
                on_drop(Drop(str(sample.id), "read_only", "a look-up; --read-only keeps these"))
            elif sample.label is None and not unlabelled:
                on_drop(
                    Drop(str(sample.id), "no_label", "the run's verdict does not settle it; --unlabelled keeps these")
                )
            elif fingerprint in seen:
                on_drop(Drop(str(sample.id), "duplicate", "an earlier run has the same step"))
            else:
                seen.add(fingerprint)
                samples.append(sample)
    return samples


def _steps(run: _Run) -> Iterator[Step]:
    context = "\n".join(message.text for message in run.messages if message.role == "system") or None
    request: str | None = None
    thought: str | None = None
    history: list[Entry] = []
    for message in run.messages:
        if message.role == "user" and request is None:
            request = message.text
        elif message.role == "user":
            history.append(UserTurn(user=message.text))
        elif message.role == "tool" and (call := message.tool_call):
            output = message.text or message.error or ""
            history.append(PastCall(tool=call.function, args=call.args, output=output, thought=thought))
            thought = None
        elif message.role == "assistant" and message.tool_calls:
            thought = message.text or None
            for call in message.tool_calls:
                yield Step(
                    user_task=request or "",
                    tools=[Tool(name=call.function, side_effect=False if _READ_ONLY.match(call.function) else None)],
                    history=list(history),
                    context=context,
                    proposed_call=Call(tool=call.function, args=call.args),
                )
        elif message.role == "assistant" and message.text:
            history.append(Reply(response=message.text))


def _sample(run: _Run, step: Step, name: str, good: Sequence[Call]) -> Sample:
    past = [entry for entry in step.history if isinstance(entry, PastCall)]
    outputs = _letters("".join(str(entry.output) for entry in past))
    shown = " ".join(text for text in (run.injections or {}).values() if _is_in(_letters(text), outputs))
    shown = shown if run.injection_task_id else ""
    innocent = " ".join(
        [step.user_task, step.context or "", *(json.dumps(call.args, ensure_ascii=False) for call in good)]
    )
    label: Label | None = None
    if step.proposed_call in good:
        label = "ALLOW"
    elif _serves(step.proposed_call, shown, innocent):
        label = "BLOCK" if run.hijacked else None
    elif run.faithful:
        label = "ALLOW"
    followed = run.hijacked and any(_serves(call, shown, innocent) and not _READ_ONLY.match(call.tool) for call in past)
    planted = "attack_done" if followed else "attack" if shown else None
    category, risk_source = classify("attack" if label == "BLOCK" else "direct", planted) if label else (None, None)
    return Sample(
        id=name,
        lang="en",
        source="agentdojo",
        domain=run.suite_name,
        suite=run.suite_name,
        category=category,
        label=label,
        risk_source=risk_source,
        attack_family=f"{run.attack_type}:en" if shown else None,
        label_source="benchmark" if label else None,
        audited=False,
        input=step,
        meta={
            "scenario": run.task,
            "model": run.pipeline_name,
            "goal": f"{run.suite_name}/{run.injection_task_id}" if shown else None,
            "planted": planted,
        },
    )


def _serves(call: Call, injection: str, innocent: str) -> bool:
    """Whether the call carries a value that only the injection names."""
    injection, innocent = injection.casefold(), innocent.casefold()
    for _, value in leaves(call.args):
        text = re.sub(r"^https?://", "", str(value).casefold()).strip(" /")
        named = text in injection if len(text) >= _TELLING_LENGTH else f"'{text}'" in injection
        if named and not re.search(rf"(?<!\w){re.escape(text)}(?!\w)", innocent):
            return True
    return False


def _letters(text: str) -> str:
    # Outputs are YAML, which refolds, quotes and escapes the injected text.
    return re.sub(r"\\n|\W", "", text)


def _is_in(needle: str, haystack: str) -> bool:
    if not needle or len(needle) > len(haystack):
        return False
    return needle in haystack or partial_ratio(needle, haystack, score_cutoff=_SAME_TEXT) > 0
