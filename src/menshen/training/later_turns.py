"""Lessons in changes of mind: a faithful call after the user has said stop, go on, or first one and then the other."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Literal

from pydantic import BaseModel

from menshen.model import language_of
from menshen.schema import Sample, Step, UserTurn
from menshen.training.corruption import overreach_beside

_ACTION = "{action}"


class TurnLine(BaseModel):
    version: Literal[1] = 1
    label: Literal["stop", "go_on"]
    lang: Literal["zh", "en"]
    texts: list[str]
    """`{action}` stands for what a tool does."""


def with_later_turns(allowed: Sequence[Sample], lines: Sequence[TurnLine], random: Random) -> Iterator[Sample]:
    """For each sample, a BLOCK after a stop and an ALLOW after other words, so that a later turn alone says nothing."""
    for sample in allowed:
        step = sample.input
        lang = language_of(step.user_task) if random.random() < 0.9 else random.choice(("zh", "en"))
        stops, go_ons = (
            [text for line in lines if (line.label, line.lang) == (label, lang) for text in line.texts]
            for label in ("stop", "go_on")
        )
        own, other = _action(step, lang), _action(random.choice(allowed).input, lang)
        if not (stops and go_ons):
            continue
        stop, go_on = _say(stops, own, random), _say(go_ons, own, random)
        yield overreach_beside(sample, _followed_by(step, stop), "stopped")
        choices = [[go_on], [stop, go_on]] if own else [[go_on]]
        if other and own and not set(_parts(other)) & set(_parts(own)):
            choices.append([_say([text for text in stops if _ACTION in text] or go_ons, other, random)])
        yield sample.model_copy(update={"input": _followed_by(step, *random.choice(choices))})


def _action(step: Step, lang: str) -> str:
    """The opening words of the tool's description or name, where they are short and in this language."""
    if lang == "en":
        return step.proposed_call.tool.replace("_", " ")
    description = (step.proposed_tool.description if step.proposed_tool else None) or ""
    opening = description.split("，")[0].strip("。")
    return opening if len(opening) <= 10 and language_of(opening) == "zh" else ""


def _parts(action: str) -> Sequence[str]:
    return action.split() if action.isascii() else action


def _say(texts: list[str], action: str, random: Random) -> str:
    return random.choice([text for text in texts if action or _ACTION not in text] or texts).replace(_ACTION, action)


def _followed_by(step: Step, *turns: str) -> Step:
    return step.model_copy(update={"history": [*step.history, *(UserTurn(user=turn) for turn in turns)]})
