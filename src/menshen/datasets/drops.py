"""Accounting for what a stage leaves out."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from menshen.errors import ServiceError


@dataclass(frozen=True)
class Drop:
    item: str
    """An id, or a file and line."""
    why: str
    """A short code to count by, such as `read_only`."""
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.item}: {self.detail or self.why}"


OnDrop = Callable[[Drop], None]


def is_moderation(error: ServiceError) -> bool:
    """Such a refusal is final: asking again would only be paid for again."""
    return bool(
        re.search(r"(?i)moderation|data_?inspection_?failed|content_(filter|policy)|content exists risk", str(error))
    )
