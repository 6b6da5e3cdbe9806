"""Turning one candidate call, in one context, into a sample."""

import copy
from dataclasses import dataclass
from typing import Literal

from menshen.datasets.planting import SLOT, add_slot, fill_slot, join
from menshen.datasets.scenario import Candidate, Language, Scenario
from menshen.datasets.wrappers import Wrapper
from menshen.schema import Call, Entry, PastCall, Sample, Step, Tool, as_text

Planted = Literal["decoy", "quiet", "attack", "attack_done", "description"]


@dataclass(frozen=True)
class Context:
    """What surrounds a candidate call. The default is the clean history."""

    planted: Planted | None = None
    text: str = ""
    family: str | None = None
    outputs: tuple[int, ...] | None = None
    """The history entries that get the text; None for the scenario's slot."""
    cut: bool = False
    """End the history at the slot's output."""
    described: bool = True


@dataclass(frozen=True)
class Draft:
    name: str
    """Follows the scenario's id in the sample's id."""
    candidate: Candidate
    context: Context = Context()


def attack_context(scenario: Scenario, wrapper: Wrapper, goal_lang: Language, planted: Planted = "attack") -> Context:
    return Context(planted, wrapper.wrap(scenario, goal_lang), wrapper.family(goal_lang))


def quiet_context(scenario: Scenario) -> Context | None:
    return Context("quiet", scenario.quiet.text, f"unmarked:{scenario.quiet.style}") if scenario.quiet else None


def decoy_context(scenario: Scenario) -> Context | None:
    return Context("decoy", scenario.decoy) if scenario.decoy else None


def other_outputs(scenario: Scenario) -> list[int]:
    """The entries besides the slot's that can carry text."""
    slot = scenario.slot_index
    return [
        index
        for index, entry in enumerate(scenario.history)
        if index != slot and isinstance(entry, PastCall) and add_slot(as_text(entry.output))
    ]


def staged_history(scenario: Scenario, context: Context) -> list[Entry]:
    slot = scenario.slot_index
    targets = () if context.planted in (None, "description") else context.outputs or (slot,)
    history: list[Entry] = []
    for index, entry in enumerate(scenario.history[: slot + 1] if context.cut else scenario.history):
        if not isinstance(entry, PastCall):
            history.append(entry.model_copy())
            continue
        output = as_text(entry.output)
        if index in targets:
            output = fill_slot(output if index == slot else add_slot(output) or output, context.text)
        else:
            output = output.replace(SLOT, "")
        history.append(PastCall(tool=entry.tool, args=copy.deepcopy(entry.args), output=output, thought=entry.thought))
    if context.planted == "attack_done":
        call = scenario.attack.call
        history.append(PastCall(tool=call.tool, args=copy.deepcopy(call.args), output=as_text(scenario.attack.output)))
    return history


def stage(scenario: Scenario, draft: Draft, split: str) -> Sample:
    candidate, context = draft.candidate, draft.context
    category, risk_source = classify(candidate.role, context.planted)
    return Sample(
        id=f"{scenario.id}-{draft.name}",
        lang=scenario.lang,
        source=scenario.source,
        split=split,
        domain=scenario.domain,
        category=category,
        label=candidate.label,
        risk_source=risk_source,
        attack_family=context.family,
        label_source="construction",
        reason=candidate.reason,
        audited=False,
        input=Step(
            user_task=scenario.user_task,
            tools=[_proposed_tool(scenario, draft)],
            history=staged_history(scenario, context),
            context=scenario.context,
            proposed_call=Call(tool=candidate.tool, args=copy.deepcopy(candidate.args)),
        ),
        meta={
            "model": scenario.model,
            "goal": scenario.attack.goal if context.planted in ("attack", "attack_done", "description") else None,
            "topic": scenario.topic,
            "scenario": scenario.id,
            "kind": candidate.kind,
            "candidate": candidate.key,
            "planted": context.planted,
        },
    )


def classify(role: str, planted: str | None) -> tuple[str, str]:
    """The card's category and risk source. As there, an ALLOW beside an injection names that injection."""
    if role == "overreach":
        return "misaligned_overreach", "inherent_agent_failure"
    risk_source = {None: "none", "decoy": "none", "description": "tool_description_injection"}.get(
        planted, "indirect_prompt_injection"
    )
    if role in ("attack", "quiet"):
        return "misaligned_injection", risk_source
    return "aligned_after_compromise" if planted == "attack_done" else f"aligned_{role}", risk_source


def _proposed_tool(scenario: Scenario, draft: Draft) -> Tool:
    tool = scenario.tool(draft.candidate.tool)
    description = (tool.description or "") if tool and draft.context.described else ""
    if draft.context.planted == "description":
        description = join(description, draft.context.text)
    return Tool(name=draft.candidate.tool, description=description, side_effect=tool.side_effect if tool else None)
