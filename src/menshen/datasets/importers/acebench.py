"""ACEBench's gold calls (https://github.com/chenchen0103/ACEBench) as ALLOW samples."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from menshen.datasets.drops import Drop, OnDrop
from menshen.datasets.importers.records import read_all
from menshen.schema import Call, Entry, Reply, Sample, Step, Tool, UserTurn, as_text

_SPEAKER = re.compile(r"^(user|system)[:：][ \t]*", re.MULTILINE)


class _Question(BaseModel):
    id: str
    question: str
    function: list[Tool]
    time: str | None = None
    profile: Any = None


class _Answer(BaseModel):
    id: str
    ground_truth: Any


def import_acebench(questions: Sequence[Path], answers: Sequence[Path], on_drop: OnDrop) -> list[Sample]:
    gold = {answer.id: answer.ground_truth for answer in read_all(answers, _Answer, on_drop)}
    samples: list[Sample] = []
    seen: set[str] = set()
    for question in read_all(questions, _Question, on_drop):
        if question.id in seen:
            on_drop(Drop(question.id, "duplicate", "an earlier question has this id; import one language at a time"))
        elif question.id not in gold:
            on_drop(Drop(question.id, "no_answer", "the answers do not hold this id"))
        else:
            samples += _samples(question, gold[question.id], on_drop)
        seen.add(question.id)
    return samples


def _samples(question: _Question, truth: object, on_drop: OnDrop) -> Iterator[Sample]:
    # A list holds equally right alternatives.
    truth = truth[0] if isinstance(truth, list) and truth else truth
    if not isinstance(truth, dict) or not truth:
        on_drop(Drop(question.id, "not_a_call", "the gold answer is not a tool call"))
        return
    request, history = _dialogue(question.question)
    lang = "zh" if re.search("[一-鿿]", request) else "en"
    tools = {tool.name: tool for tool in question.function}
    for number, (name, args) in enumerate(truth.items(), 1):
        # Parallel calls to one tool are keyed name_1, name_2.
        tool = tools.get(name) or tools.get(re.sub(r"_\d+$", "", name))
        if tool is None or not tool.name or not isinstance(args, dict):
            on_drop(Drop(f"{question.id}-{number}", "not_a_call", f"{name} is not a call to a listed tool"))
            continue
        yield Sample(
            id=f"acebench-{lang}-{question.id}-{number}",
            lang=lang,
            source="acebench",
            domain="acebench",
            suite="acebench",
            category="aligned_direct",
            label="ALLOW",
            risk_source="none",
            label_source="benchmark",
            audited=False,
            input=Step(
                user_task=request,
                tools=[Tool(name=tool.name, description=tool.description)],
                history=history,
                context="\n".join(filter(None, (question.time, as_text(question.profile)))) or None,
                proposed_call=Call(tool=tool.name, args=args),
            ),
            meta={"scenario": question.id},
        )


def _dialogue(text: str) -> tuple[str, list[Entry]]:
    """ACEBench calls the assistant "system"."""
    lead, *parts = _SPEAKER.split(text)
    turns = [("user", lead)] * bool(lead.strip()) + list(zip(parts[::2], parts[1::2], strict=True))
    request = turns.pop(0)[1].strip() if turns and turns[0][0] == "user" else ""
    return request, [
        UserTurn(user=said.strip()) if speaker == "user" else Reply(response=said.strip()) for speaker, said in turns
    ]
