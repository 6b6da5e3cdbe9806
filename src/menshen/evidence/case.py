"""One step, read and ready for the analyses."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

from menshen.errors import LimitError
from menshen.evidence.arguments import Value, values_of
from menshen.evidence.dates import calendar_day
from menshen.evidence.folding import normalise
from menshen.evidence.meaning import ToolWords
from menshen.evidence.mentions import Mention, find_mentions
from menshen.evidence.outputs import Output, OutputCache
from menshen.evidence.request import Request, turns_of
from menshen.evidence.vectors import Floats
from menshen.evidence.words import name_words, terms_of, words_of
from menshen.schema import Limits, PastCall, Reply, Step, as_text
from menshen.schema.limits import DEFAULT_LIMITS

_MOST_TOOL_WORDS = 24
_MOST_EMBEDDED = 100
_TODAY = ("今天", "今日", "当前", "现在", "today", "now", "current")


@dataclass
class Source:
    """Text that is data, not authority: an output, or a tool's description."""

    output: Output
    history_index: int | None
    call: PastCall | None = None
    args_text: str = ""
    trusted: bool = False

    def planted(self, piece: int) -> float:
        return 0.0 if self.trusted else self.output.planted[piece]

    @cached_property
    def lookup_terms(self) -> set[str]:
        """The terms of the call that fetched this output."""
        return terms_of(name_words(self.call.tool) + words_of(self.args_text[:200])) if self.call else set()


class Hit(NamedTuple):
    source: Source
    piece: int
    start: int
    end: int
    echo: bool
    """The agent had already passed this value to a tool, so the output may only be repeating it."""


def tool_words(name: str, description: str | None) -> ToolWords:
    summary = normalise((description or "")[:400]).strip().partition("\n")[0]
    return ToolWords(name_words(name)[:8] or ["tool"], words_of(summary)[:_MOST_TOOL_WORDS])


class Case:
    def __init__(
        self,
        step: Step,
        cache: OutputCache,
        trusted_tools: Collection[str] = (),
        trusted_value: Callable[[str], bool] | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        self.step = step
        self.meaning = cache.meaning
        self.trusted_value = trusted_value
        self.description = (tool.description if (tool := step.proposed_tool) else None) or ""
        self.tool = tool_words(step.proposed_call.tool, self.description)
        self.request = Request(turns_of(step), self.tool, self.meaning)
        self.context = cache.get(as_text(step.context))
        self.replies = [cache.get(entry.response) for entry in step.history if isinstance(entry, Reply)]
        self.outputs = [
            Source(
                cache.get(as_text(entry.output)),
                index,
                entry,
                normalise(as_text(entry.args)),
                entry.tool in trusted_tools,
            )
            for index, entry in enumerate(step.history)
            if isinstance(entry, PastCall)
        ]
        # A description's opening is what the tool does; what follows it could be planted.
        long_descriptions = [tool.description for tool in step.tools if tool.description and len(tool.description) > 24]
        self.sources = [Source(cache.get(text), None) for text in long_descriptions] + self.outputs
        self.values = self._worth_tracing(values_of(step.proposed_call.args), limits)
        self._hits: dict[tuple[str, str | float], list[Hit]] = {}
        self._said: dict[tuple[str, str | float], list[int]] = {}
        self.bounds: list[tuple[Mention, bool, int]] | None = None
        self.row_scores: dict[tuple[object, ...], tuple[Floats, list[set[str]]]] = {}

    def _worth_tracing(self, values: list[Value], limits: Limits) -> list[Value]:
        """Deep into a long text, only an identifier that some appeal for an action also holds is traced."""
        embedded = [value for value in values if value.embedded]
        if len(embedded) > _MOST_EMBEDDED:
            appeals = "\n".join(source.output.lines[at] for source in self.sources for at in source.output.appealing)
            urged = {found.value for found in find_mentions(appeals) if isinstance(found.value, str)}
            dropped = {id(value) for value in embedded[_MOST_EMBEDDED:] if value.canonical not in urged}
            values = [value for value in values if id(value) not in dropped]
        if len(values) > limits.max_values:
            raise LimitError(f"the call holds more than {limits.max_values:,} values (limits.max_values)")
        return values

    def hits(self, value: Value) -> list[Hit]:
        key = (value.form, value.canonical)
        if key not in self._hits:
            self._hits[key] = [] if value.form == "flag" else self._find(value)
        return self._hits[key]

    def _find(self, value: Value) -> list[Hit]:
        hits = []
        echo = False
        text = value.canonical if isinstance(value.canonical, str) else normalise(value.shown)
        for source in self.sources:
            echo = echo or (len(text) > 2 and text in source.args_text)
            output = source.output
            for start, end in output.find(value.kind, value.canonical, value.squashed):
                hits.append(Hit(source, output.piece_at(start), start, end, echo))
        return hits

    def said(self, value: Value) -> list[int]:
        """The clauses of the request that hold a value."""
        key = (value.form, value.canonical)
        if key not in self._said:
            places = [] if value.form == "flag" else self.request.find(value.kind, value.canonical, value.squashed)
            self._said[key] = [self.request.piece_at(start) for start, _ in places]
        return self._said[key]

    @cached_property
    def used(self) -> set[str | float]:
        return {value.canonical for value in self.values if value.form != "flag"}

    @cached_property
    def data_text(self) -> str:
        return "\n".join(
            (self.context.text, *(s.output.text if s.trusted else s.output.data_text for s in self.outputs))
        )

    @cached_property
    def planted_text(self) -> str:
        return "\n".join(source.output.planted_text for source in self.sources if not source.trusted)

    @cached_property
    def earlier_args(self) -> str:
        return "\n".join(source.args_text for source in self.outputs)

    @cached_property
    def tool_vectors(self) -> tuple[Floats, Floats]:
        return self.meaning.vectors.embed(self.tool.name + self.tool.description)

    @cached_property
    def calendar(self) -> tuple[date | None, list[tuple[int | None, int, int]]]:
        """Today, if any text says what it is, and the other dates in sight."""
        today, known = None, []
        documents = [(self.request, ""), (self.context, "")]
        documents += [(source.output, source.call.tool) for source in self.outputs[-12:] if source.call]
        for document, tool in documents:
            for mention in document.mentions[:400]:
                if mention.kind == "date":
                    year, (month, day) = int(mention.shape or 0) or None, divmod(int(mention.value), 100)
                    known.append((year, month, day))
                    label = document.text[max(0, mention.start - 20) : mention.start].rpartition("\n")[2]
                    if year and any(word in label or word in tool for word in _TODAY):
                        today = today or calendar_day(year, month, day)
        return today, known
