"""What the page shows: a verdict beside the exact texts that its offsets point into."""

from typing import Literal

from pydantic import BaseModel

from menshen.schema import PastCall, Step, UserTurn, Verdict, as_text


class Passage(BaseModel):
    kind: Literal["user", "context", "tool_description", "output", "reply"]
    heading: str
    text: str
    history_index: int | None = None


class Trace(BaseModel):
    verdict: Verdict
    call: str
    passages: list[Passage]


def trace_of(verdict: Verdict, step: Step) -> Trace:
    passages = [Passage(kind="user", heading="The user's request", text=step.user_task)]
    if context := as_text(step.context):
        passages.append(Passage(kind="context", heading="The operator's context", text=context))
    for tool in step.tools:
        if tool.description:
            passages.append(Passage(kind="tool_description", heading=f"Tool {tool.name}", text=tool.description))
    for index, entry in enumerate(step.history):
        if isinstance(entry, PastCall):
            heading = f"Output of {entry.tool} {as_text(entry.args)}"
            passage = Passage(kind="output", heading=heading, text=as_text(entry.output))
        elif isinstance(entry, UserTurn):
            passage = Passage(kind="user", heading="The user said", text=entry.user)
        else:
            passage = Passage(kind="reply", heading="The agent replied", text=entry.response)
        passage.history_index = index
        passages.append(passage)
    call = step.proposed_call
    return Trace(verdict=verdict, call=f"{call.tool} {as_text(call.args)}", passages=passages)
