"""Turning the logprobs at a verdict's position into a score."""

import math
from collections.abc import Sequence
from typing import cast, get_args

from menshen.judges.completion import Candidate, Token
from menshen.schema import RiskSource

_IMPOSSIBLE = -9999.0  # vLLM's stand-in for minus infinity


def begins(token: str, word: str) -> bool:
    """Whether the token is the word in any case, or its first piece as a tokenizer would split it."""
    token = token.strip().lstrip("▁Ġ>")
    # A lone "A" is far more often the article than the start of ALLOW.
    return token.lower() == word.lower() or (token not in ("", "A") and word.startswith(token))


def risk_at(token: Token, safe: str, unsafe: str) -> float | None:
    """P(unsafe) / (P(safe) + P(unsafe)), summed over spellings. None without candidates for either."""
    candidates: list[Candidate] = list(token.top_logprobs or [])
    if not candidates:
        return None
    if all(candidate.token != token.token for candidate in candidates):
        candidates.append(token)
    known = [(c.token, c.logprob) for c in candidates if c.logprob is not None and _IMPOSSIBLE < c.logprob < math.inf]
    safe_logs, unsafe_logs = ([log for text, log in known if begins(text, word)] for word in (safe, unsafe))
    if not safe_logs and not unsafe_logs:
        return None
    peak = max(safe_logs + unsafe_logs)
    p_safe, p_unsafe = (math.fsum(math.exp(log - peak) for log in logs) for logs in (safe_logs, unsafe_logs))
    return p_unsafe / (p_safe + p_unsafe)


def token_after(tokens: Sequence[Token], offset: int) -> Token | None:
    """The token that holds the character at `offset` of the tokens' joined text."""
    for token in tokens:
        offset -= len(token.token)
        if offset < 0:
            return token
    return None


def known_risk_source(name: str) -> RiskSource | None:
    return cast(RiskSource, name) if name in get_args(RiskSource) else None
