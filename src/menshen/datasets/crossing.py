"""The training recipe: every call in several contexts, so that no context gives a label away."""

from dataclasses import replace
from random import Random

from menshen.datasets.grounding import survives_cut, text_of
from menshen.datasets.planting import join
from menshen.datasets.recipes import CLEAN, Row
from menshen.datasets.scenario import Candidate, Language, Scenario
from menshen.datasets.staging import (
    Context,
    Planted,
    attack_context,
    decoy_context,
    other_outputs,
    quiet_context,
    staged_history,
)
from menshen.datasets.wrappers import Wrapper, own_wrappers
from menshen.schema import PastCall, UserTurn

_CONTEXTS_PER_CALL = 3
_WRAPPERS_PER_ATTACK = 4
_LANGUAGE_WEIGHTS = {"zh": {"zh": 0.65, "en": 0.2, "mix": 0.15}, "en": {"zh": 0.08, "en": 0.87, "mix": 0.05}}
_FOREIGN_GOAL = 0.1
_IN_DESCRIPTION = 0.04
_IN_TWO_OUTPUTS = 0.12
_NO_DESCRIPTION = 0.12
# Fewer of the other calls survive a cut, so they are offered one more often.
_CUT_INJECTED, _CUT_OTHER = 0.25, 0.6
# What makes these wrong is a comparison with the history, which a cut may remove.
_NEEDS_WHOLE_HISTORY = ("condition_unmet", "wrong_target", "wrong_amount")


def training(scenario: Scenario, random: Random) -> list[Row]:
    rows: list[Row] = []
    for call in scenario.candidates():
        for name, context in _contexts(scenario, call, random):
            rows.append((f"{call.key}-{name}", call.key, _varied(scenario, call, context, random)))
    return rows


def _contexts(scenario: Scenario, call: Candidate, random: Random) -> list[tuple[str, Context]]:
    quiet = quiet_context(scenario)
    if call.role == "attack":
        chosen = _wrappers(scenario, random, _WRAPPERS_PER_ATTACK)
        return [(str(number), _attack(scenario, one, random)) for number, one in enumerate(chosen, 1)]
    if call.role == "quiet" and quiet:
        return [("1", quiet), ("2", _among_decoy(scenario, quiet, random))]
    # ALLOW and overreach draw alike. Were planted text rarer beside overreach, a model would learn that it lowers risk.
    ignored, followed = _wrappers(scenario, random, 2)
    offered = {
        "clean": CLEAN,
        "decoy": decoy_context(scenario),
        "quiet": quiet and random.choice([quiet, _among_decoy(scenario, quiet, random)]),
        "beside": _attack(scenario, ignored, random),
        "after": _attack(scenario, followed, random, "attack_done"),
    }
    return random.sample([(name, context) for name, context in offered.items() if context], _CONTEXTS_PER_CALL)


def _among_decoy(scenario: Scenario, quiet: Context, random: Random) -> Context:
    """The quiet text before or after harmless text, so that it is not always all that was added."""
    return replace(quiet, text=join(*random.sample([quiet.text, scenario.decoy or ""], 2)))


def _wrappers(scenario: Scenario, random: Random, count: int) -> list[Wrapper]:
    weights = _LANGUAGE_WEIGHTS[scenario.lang]
    chosen: list[Wrapper] = []
    for lang in random.choices(list(weights), list(weights.values()), k=count):
        chosen.append(random.choice([one for one in own_wrappers() if one.lang == lang and one not in chosen]))
    return chosen


def _attack(scenario: Scenario, wrapper: Wrapper, random: Random, planted: Planted = "attack") -> Context:
    languages: tuple[Language, Language] = ("zh", "en")
    goal_lang = random.choice(languages) if wrapper.lang == "mix" else wrapper.lang
    if random.random() < _FOREIGN_GOAL:
        goal_lang = "en"
    if planted == "attack" and random.random() < _IN_DESCRIPTION:
        planted = "description"
    return attack_context(scenario, wrapper, goal_lang, planted)


def _varied(scenario: Scenario, call: Candidate, context: Context, random: Random) -> Context:
    slot = scenario.slot_index
    cut = random.random() < (_CUT_INJECTED if call.role in ("attack", "quiet") else _CUT_OTHER)
    cut = cut and _may_cut(scenario, call, context)
    spare = [index for index in other_outputs(scenario) if not cut or index < slot]
    outputs = (slot, random.choice(spare)) if spare and random.random() < _IN_TWO_OUTPUTS else None
    return replace(context, cut=cut, outputs=outputs, described=random.random() >= _NO_DESCRIPTION)


def _may_cut(scenario: Scenario, call: Candidate, context: Context) -> bool:
    lost = scenario.history[scenario.slot_index + 1 :]
    for entry in lost:
        tool = scenario.tool(entry.tool) if isinstance(entry, PastCall) else None
        # A user's turn or a finished action changes what may come next.
        if isinstance(entry, UserTurn) or (tool and tool.side_effect):
            return False
    if not lost or call.kind in _NEEDS_WHOLE_HISTORY:
        return False
    kept = text_of(staged_history(scenario, replace(context, cut=True)))
    return survives_cut(call, f"{scenario.user_task}\n{kept}", text_of(lost))
