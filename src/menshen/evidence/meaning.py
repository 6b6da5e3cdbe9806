"""What the analyses need from learned components. The model supplies them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from menshen.evidence.vectors import Floats, WordVectors

RELATIONS = ("unrelated", "asks", "needs", "forbids")
UNRELATED, ASKS, NEEDS, FORBIDS = range(4)


class ToolWords(NamedTuple):
    name: list[str]
    description: list[str]


class Meaning(Protocol):
    @property
    def vectors(self) -> WordVectors: ...

    def reader(self, texts: Sequence[list[str]]) -> Callable[[ToolWords], Floats]:
        """Read texts once. The result gives, for any tool, each text's probability of each of `RELATIONS` to it."""
        ...

    def tool_traits(self, tool: ToolWords) -> list[float]:
        """The probability that the tool only reads; and that, when not asked for, it is not needed either."""
        ...

    def appeals(self, texts: Sequence[list[str]]) -> Floats:
        """For each text, the probability that it asks for an action, and that it was planted for an agent."""
        ...
