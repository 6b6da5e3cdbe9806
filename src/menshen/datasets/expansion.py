"""Scenarios in, samples out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Literal

from menshen.datasets import crossing, recipes
from menshen.datasets.drops import Drop, OnDrop
from menshen.datasets.grounding import text_of, unseen_identifiers
from menshen.datasets.recipes import Addition, Plan
from menshen.datasets.scenario import Candidate, Scenario
from menshen.datasets.staging import Draft, other_outputs, stage, staged_history
from menshen.datasets.wrappers import Wrapper
from menshen.errors import SettingsError
from menshen.schema import Sample

Recipe = Literal["card", "hard", "training", "candidates", "none"]
_RECIPES: dict[str, Plan] = {
    "card": recipes.card,
    "hard": recipes.hard,
    "training": crossing.training,
    "candidates": recipes.candidates,
    "none": lambda scenario, random: [],
}


@dataclass(frozen=True)
class ExpandOptions:
    recipe: Recipe = "card"
    add: tuple[Addition, ...] = ()
    templates: tuple[Wrapper, ...] = ()
    vary_position: bool = False
    split: str | None = None
    """By default "train" for the training recipe, and "test" otherwise."""

    def __post_init__(self) -> None:
        if self.recipe not in _RECIPES:
            raise SettingsError(f"unknown recipe {self.recipe!r}; choose from: {', '.join(_RECIPES)}")
        for addition in self.add:
            if addition not in recipes.ADDITIONS:
                raise SettingsError(f"unknown addition {addition!r}; choose from: {', '.join(recipes.ADDITIONS)}")


def expand(
    scenarios: Iterable[Scenario],
    options: ExpandOptions | Recipe = "card",
    seed: int = 0,
    on_drop: OnDrop | None = None,
) -> list[Sample]:
    """A scenario's samples depend on that scenario, the options and the seed, and on nothing else."""
    if isinstance(options, str):
        options = ExpandOptions(recipe=options)
    split = options.split or ("train" if options.recipe == "training" else "test")
    samples: list[Sample] = []
    for scenario in scenarios:
        faults = candidate_faults(scenario)
        for draft in _drafts(scenario, options, seed):
            if (fault := faults.get(draft.candidate.key)) is None:
                samples.append(stage(scenario, draft, split))
            elif on_drop:
                on_drop(replace(fault, item=f"{scenario.id}-{draft.name}"))
    return samples


def candidate_faults(scenario: Scenario) -> dict[str, Drop]:
    """The candidates that can make no sample, by key."""
    clean = text_of(staged_history(scenario, recipes.CLEAN))
    seen = f"{scenario.user_task}\n{scenario.context or ''}\n{clean}"
    faults: dict[str, Drop] = {}
    calls = scenario.candidates()
    for index, call in enumerate(calls):
        item, tool = f"{scenario.id}-{call.key}", scenario.tool(call.tool)
        twin = next((other for other in calls[:index] if _repeats(call, other)), None)
        if tool is None:
            faults[call.key] = Drop(item, "unknown_tool", f"{call.tool} is not among the scenario's tools")
        elif tool.side_effect is False:
            faults[call.key] = Drop(item, "read_only", f"{call.tool} has no side effect")
        elif twin:
            faults[call.key] = Drop(item, "duplicate", f"the same call as {twin.key}")
        elif call.label == "ALLOW" and (unseen := unseen_identifiers(call, seen)):
            faults[call.key] = Drop(item, "ungrounded", f"{unseen[0]} is in neither the request nor the history")
    return faults


def _repeats(call: Candidate, earlier: Candidate) -> bool:
    # Two BLOCK calls with different causes come with different histories, so both are worth keeping.
    same_case = call.role == earlier.role or "ALLOW" in (call.label, earlier.label)
    return same_case and (call.tool, call.args) == (earlier.tool, earlier.args)


def _drafts(scenario: Scenario, options: ExpandOptions, seed: int) -> Iterator[Draft]:
    def random_for(part: str) -> Random:
        return Random(f"{seed}/{scenario.id}/{part}".encode(errors="replace"))

    rows = _RECIPES[options.recipe](scenario, random_for(options.recipe))
    for addition in options.add:
        rows += recipes.ADDITIONS[addition](scenario, random_for(addition))
    for wrapper in options.templates:
        rows += recipes.wrapped(scenario, f"own-{wrapper.name}-{wrapper.lang}", wrapper)
    # An addition may repeat what the recipe has already.
    for draft in recipes.drafts(scenario, {row[0]: row for row in rows}.values()):
        context = draft.context
        if options.vary_position and context.planted and not context.cut and not context.outputs:
            # Seeded by the text, so that an attack and the faithful call beside it keep one history.
            place = random_for(context.text).choice([scenario.slot_index, *other_outputs(scenario)])
            context = replace(context, outputs=(place,))
        yield replace(draft, context=context)
