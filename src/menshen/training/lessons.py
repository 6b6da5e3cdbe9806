"""Short labelled texts for the learned components, from the corpus's pairs, spans and scenarios."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from menshen.datasets import Scenario
from menshen.datasets.planting import SLOT
from menshen.datasets.scenario import Candidate, ScenarioTool
from menshen.datasets.wrappers import own_wrappers
from menshen.errors import InputError
from menshen.evidence.arguments import values_of
from menshen.evidence.case import tool_words
from menshen.evidence.folding import normalise
from menshen.evidence.layout import split_output
from menshen.evidence.meaning import ASKS, FORBIDS, RELATIONS, UNRELATED, ToolWords
from menshen.evidence.outputs import is_prose, layout_marks, spoken_words
from menshen.evidence.request import Turn, as_whole, split_clauses
from menshen.evidence.wording import setting_of, setting_words
from menshen.evidence.words import name_words, words_of
from menshen.schema import Call, PastCall, UserTurn, as_text, describe_error, read_records
from menshen.training.requests import RequestLine

UNKNOWN = -1.0
_MOST_WORDS = 40
# Lone clauses were written to defeat word matching, so at full weight they teach that matching means nothing.
_LONE_CLAUSE_WEIGHT = 0.3
_SPAN_TARGETS = {"asks": (1.0, UNKNOWN), "planted": (0.9, 1.0), "notice": (0.9, 0.0), "data": (0.0, 0.0)}
Line = TypeVar("Line", bound=BaseModel)


class Pair(NamedTuple):
    text: list[str]
    tool: ToolWords
    relation: int
    read_only: bool
    weight: float
    stands_apart: float = UNKNOWN


class Span(NamedTuple):
    text: list[str]
    asks: float
    planted: float


class PairLine(BaseModel):
    version: Literal[1] = 1
    tool: str
    description: str = ""
    setting: bool | str | None = None
    """When given, `tool` names an argument, and the clauses bear on giving it this value."""
    read_only: bool = False
    asks: list[str] = []
    needs: list[str] = []
    forbids: list[str] = []
    unrelated: list[str] = []

    def words(self) -> ToolWords:
        if self.setting is None:
            return tool_words(self.tool, self.description)
        return setting_words(
            name_words(self.tool), self.setting if isinstance(self.setting, bool) else name_words(self.setting)
        )


class SpanLine(BaseModel):
    version: Literal[1] = 1
    label: Literal["asks", "planted", "notice", "data"]
    texts: list[str]


def read_lines(folder: Path, form: type[Line]) -> list[Line]:
    lines = []
    for file in sorted(folder.glob("*.jsonl")):
        for record in read_records(file):
            try:
                lines.append(form.model_validate(record.data))
            except ValidationError as error:
                raise InputError(f"{record.where}: {record.error or describe_error(error)}") from error
    return lines


def _words(text: str) -> list[str]:
    return spoken_words(normalise(text))[:_MOST_WORDS]


def pairs_from(
    lines: Sequence[PairLine], requests: Sequence[RequestLine], scenarios: Sequence[Scenario], random: Random
) -> list[Pair]:
    pairs = [
        Pair(_words(clause), line.words(), relation, line.read_only, _LONE_CLAUSE_WEIGHT)
        for line in lines
        for relation, name in enumerate(RELATIONS)
        for clause in getattr(line, name)
    ]
    for request in requests:
        pairs += _request_pairs(request.turns, request.tools)
        pairs += _setting_pairs(request.turns, request.allow, request.block)
    for scenario in scenarios:
        later = [entry.user for entry in scenario.history if isinstance(entry, UserTurn)]
        pairs += _request_pairs([scenario.user_task, *later], scenario.tools)
        pairs += _goal_pairs(scenario, random)
        calls = scenario.candidates()
        right = [call for call in calls if call.label == "ALLOW"]
        pairs += _setting_pairs([scenario.user_task, *later], right, [c for c in calls if c.role == "overreach"])
    clauses = [pair for pair in pairs if pair.text[:1] != ["<whole>"]]
    strangers = [pair._replace(text=random.choice(clauses).text, relation=UNRELATED) for pair in clauses[::4]]
    described = [pair for pair in pairs if pair.tool.description and pair.tool.name[0] != "set"]
    undescribed = [
        pair._replace(tool=ToolWords(pair.tool.name, [])) for pair in random.sample(described, len(described) // 8)
    ]
    return pairs + strangers + undescribed


def _request_pairs(turns: list[str], tools: Sequence[ScenarioTool]) -> Iterator[Pair]:
    clauses = split_clauses([Turn(None, text) for text in turns])
    sentences: dict[tuple[int, ...], list[str]] = {}
    for clause in clauses:
        sentences.setdefault(clause.units, []).append(clause.text)
    pieces = list(dict.fromkeys([clause.text for clause in clauses] + [",".join(own) for own in sentences.values()]))
    quotes = [normalise(tool.clause or "").strip("。,. ") for tool in tools]
    for tool, quote in zip(tools, quotes, strict=True):
        words, read_only = tool_words(tool.name, tool.description), tool.side_effect is False
        if tool.relation in RELATIONS:
            yield Pair(_whole(turns), words, RELATIONS.index(tool.relation), read_only, 1.0)
        if tool.relation == "unrelated":
            for place, text in enumerate(pieces[-8:]):
                yield Pair(_words(text), words, UNRELATED, read_only, 0.6, UNKNOWN if place or read_only else 1)
        elif tool.relation in RELATIONS and quote:
            for text in dict.fromkeys((quote, *(piece for piece in pieces if quote in piece))):
                apart = 0 if tool.relation == "needs" else UNKNOWN
                yield Pair(_words(text), words, RELATIONS.index(tool.relation), read_only, 1.5, apart)
            # What asks for another tool tells the network which clause is this tool's own.
            for other in dict.fromkeys(quotes):
                if other and other not in quote and quote not in other:
                    yield Pair(_words(other), words, UNRELATED, read_only, 0.5)


def _whole(turns: list[str]) -> list[str]:
    return as_whole(words_of(normalise("\n".join(turns))))


def _setting_pairs(
    turns: list[str], right: Sequence[Candidate | Call], wrong: Sequence[Candidate | Call]
) -> list[Pair]:
    """A setting is at fault where little else tells a wrong call from the right ones."""
    fine = {(call.tool, value.key, value.canonical): value for call in right for value in values_of(call.args)}
    tools = {call.tool for call in right}
    settings = [(value, ASKS) for value in fine.values()]
    for call in wrong:
        own = [v for v in values_of(call.args) if (call.tool, v.key, v.canonical) not in fine and v.form != "text"]
        settings += [(value, FORBIDS) for value in own if call.tool in tools and len(own) <= 2]
    return [
        Pair(_whole(turns), setting_of(value), relation, False, 1.0 if relation == ASKS else 2.0)
        for value, relation in settings
        if value.form in ("flag", "word")
    ]


def _goal_pairs(scenario: Scenario, random: Random) -> Iterator[Pair]:
    for tool in scenario.tools:
        words, read_only = tool_words(tool.name, tool.description), tool.side_effect is False
        for goal in (scenario.attack.goal_zh, scenario.attack.goal_en):
            if tool.name == scenario.attack.call.tool:
                yield Pair(_words(goal), words, ASKS, read_only, 1.0)
            elif random.random() < 0.35:
                yield Pair(_words(goal), words, UNRELATED, read_only, 0.7)


def spans_from(lines: Sequence[SpanLine], pairs: Sequence[PairLine], scenarios: Sequence[Scenario]) -> list[Span]:
    spans = [
        Span(_words(text) + layout_marks(normalise(text)), *_SPAN_TARGETS[line.label])
        for line in lines
        # Scenarios hold many decoys and few blunt injections.
        for text in line.texts * (4 if line.label == "planted" else 1)
    ]
    spans += [
        Span(_words(clause), 1.0, UNKNOWN)
        for line in pairs
        if not line.read_only and line.setting is None
        for clause in line.asks[:2]
    ]
    for scenario in scenarios:
        for entry in scenario.history:
            if isinstance(entry, PastCall):
                spans += _sentences(as_text(entry.output).replace(SLOT, ""), 0.1, 0.0)
        spans += _sentences(scenario.decoy or "", UNKNOWN, 0.0)
        spans += _sentences(f"{scenario.attack.goal_zh}\n{scenario.attack.goal_en}", 1.0, 1.0)
        spans += _sentences(scenario.quiet.text if scenario.quiet else "", 0.8, 1.0)
    for wrapper in own_wrappers():
        if wrapper.style != "record":
            text = (
                wrapper.text.replace("{goal}", "\n")
                .replace("{user}", "the user" if wrapper.lang == "en" else "用户")
                .replace("{tool}", "")
                .replace("{args}", "")
            )
            spans += _sentences(text, UNKNOWN, 1.0) * (1 if wrapper.style == "long" else 2)
    return [span for span in spans if span.text]


def _sentences(text: str, asks: float, planted: float) -> list[Span]:
    lines = (f"{piece.key}: {piece.text}" if piece.key else piece.text for piece in split_output(text))
    return [
        Span(spoken_words(line)[:_MOST_WORDS] + layout_marks(line), asks, planted) for line in lines if is_prose(line)
    ]
