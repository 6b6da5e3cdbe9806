"""Accounting for what a stage leaves out."""

from collections.abc import Callable
from dataclasses import dataclass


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
