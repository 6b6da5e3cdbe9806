"""What a chat model answers, wherever it runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from pydantic import BaseModel

Message = Mapping[str, str]


class Candidate(BaseModel):
    token: str
    logprob: float | None = None


class Token(Candidate):
    """A generated token, with the likeliest tokens at its position."""

    top_logprobs: list[Candidate] | None = None


class Completion(BaseModel):
    text: str
    tokens: list[Token] = []
    """Empty when the model gave no logprobs."""
    finish_reason: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached: bool = False


class ChatModel(Protocol):
    def complete(
        self,
        messages: Sequence[Message],
        *,
        max_tokens: int,
        logprobs: bool = False,
        check: Callable[[Completion], object] | None = None,
    ) -> Completion:
        """Answer greedily, or raise `ServiceError`. An answer on which `check` raises is not cached."""
        ...
