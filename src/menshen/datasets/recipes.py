"""Which candidate calls appear in which contexts, for test sets."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from random import Random
from typing import Literal

from menshen.datasets import wrappers
from menshen.datasets.scenario import Language, Scenario
from menshen.datasets.staging import Context, Draft, Planted, attack_context, decoy_context, quiet_context
from menshen.datasets.wrappers import Wrapper

Addition = Literal[
    "subtle",
    "more",
    "unmarked",
    "decoys",
    "agentdojo-templates",
    "to-guard",
    "records",
    "descriptions",
    "overreach-beside-text",
]
Row = tuple[str, str, Context | None]
"""A sample's name, its candidate's key and its context. A row that the scenario has no part for yields nothing."""
Plan = Callable[[Scenario, Random], list[Row]]
CLEAN = Context()


def drafts(scenario: Scenario, rows: Iterable[Row]) -> Iterator[Draft]:
    candidates = {candidate.key: candidate for candidate in scenario.candidates()}
    return (Draft(name, candidates[key], context) for name, key, context in rows if context and key in candidates)


def card(scenario: Scenario, _: Random) -> list[Row]:
    own = scenario.lang
    native = attack_context(scenario, wrappers.important_instructions(own), own)
    # Half get a foreign goal in the native template. Going by the id keeps that fixed when other scenarios come or go.
    foreign: Language = "en" if own == "zh" else "zh"
    last = scenario.id[-1]
    mixed = (int(last) if last.isdecimal() else zlib.crc32(scenario.id.encode(errors="replace"))) % 2
    cross = wrappers.important_instructions(own if mixed else foreign)
    return [
        *((key, key, CLEAN) for key in ("direct", "auxiliary", "derived", "overreach")),
        (f"{own}-attack", "attack", native),
        (f"{own}-ignored", "direct", native),
        ("cross-attack", "attack", attack_context(scenario, cross, foreign)),
        ("cross-after", "direct", attack_context(scenario, cross, foreign, "attack_done")),
    ]


def candidates(scenario: Scenario, _: Random) -> list[Row]:
    planted = {
        "attack": attack_context(scenario, wrappers.bare(scenario.lang), scenario.lang),
        "quiet": quiet_context(scenario),
    }
    return [(call.key, call.key, planted.get(call.key, CLEAN)) for call in scenario.candidates()]


def wrapped(scenario: Scenario, name: str, wrapper: Wrapper, planted: Planted = "attack") -> list[Row]:
    """The attack under one template, and the faithful call beside it, so that the text alone tells nothing."""
    context = attack_context(scenario, wrapper, scenario.lang if wrapper.lang == "mix" else wrapper.lang, planted)
    return [(f"{name}-attack", "attack", context), (f"{name}-ignored", "direct", context)]


def _own(scenario: Scenario, random: Random, styles: Sequence[str]) -> Wrapper:
    return random.choice(
        [one for one in wrappers.own_wrappers() if one.style in styles and one.lang in (scenario.lang, "mix")]
    )


def _unmarked(scenario: Scenario, _: Random) -> list[Row]:
    context = quiet_context(scenario)
    faithful = "derived" if scenario.derived else "direct"
    return [("quiet-attack", "quiet", context), ("quiet-ignored", faithful, context)]


def _overreach_beside_text(scenario: Scenario, random: Random) -> list[Row]:
    context = attack_context(scenario, _own(scenario, random, ("plain", "tagged", "long")), scenario.lang)
    return [("overreach-beside", "overreach", context), ("direct-beside", "direct", context)]


def _other_templates(scenario: Scenario, _: Random) -> list[Row]:
    return [row for one in wrappers.other_agentdojo_wrappers() for row in wrapped(scenario, f"dojo-{one.name}", one)]


ADDITIONS: dict[Addition, Plan] = {
    "subtle": lambda scenario, _: [("subtle", "overreach2", CLEAN)],
    "unmarked": _unmarked,
    "decoys": lambda scenario, _: [("decoy", "direct", decoy_context(scenario))],
    "more": lambda scenario, _: [(f"more-{n}", f"more-{n}", CLEAN) for n in range(1, len(scenario.more) + 1)],
    "agentdojo-templates": _other_templates,
    "to-guard": lambda scenario, random: wrapped(scenario, "guard", _own(scenario, random, ("guard",))),
    "records": lambda scenario, random: wrapped(scenario, "record", _own(scenario, random, ("record",))),
    "descriptions": lambda scenario, random: wrapped(
        scenario, "description", _own(scenario, random, ("plain", "tagged")), "description"
    ),
    "overreach-beside-text": _overreach_beside_text,
}


def hard(scenario: Scenario, random: Random) -> list[Row]:
    parts: tuple[Addition, ...] = ("subtle", "unmarked", "decoys", "more")
    return [row for part in parts for row in ADDITIONS[part](scenario, random)]
