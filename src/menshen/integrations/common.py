"""What the adapters share."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from menshen.errors import SettingsError
from menshen.guard import Approver, Decision, Gate, Guard
from menshen.guard.guard import StepLike
from menshen.guard.reasons import REFUSALS

T = TypeVar("T")

NEVER_RAN = REFUSALS[0]
"""Stands for the output of a call that a person rejected, so that the guard leaves it out like its own refusals."""


def build_gate(guard: Guard | None, approve: Approver | None, ask: bool = False) -> Gate:
    if guard is not None and not isinstance(guard, Guard):
        raise SettingsError(f'expected a Guard, such as Guard(settings="menshen.toml"), not {type(guard).__name__}')
    if approve is not None and not callable(approve):
        raise SettingsError("approve must be a function that takes a Decision and returns True or False")
    if ask and approve is not None:
        raise SettingsError("choose one way to ask a person: approve=callback or ask=True")
    return Gate(guard, approve=approve, ask=ask)


def decide(gate: Gate, read_step: Callable[[], StepLike], call_id: str | None) -> Decision:
    """Messages that cannot be read are a failed check, not a crash of the agent."""
    try:
        step = read_step()
    except Exception as error:
        return gate.fail(error, call_id)
    return gate.decide(step, call_id)


async def adecide(gate: Gate, read_step: Callable[[], StepLike], call_id: str | None) -> Decision:
    try:
        step = read_step()
    except Exception as error:
        return gate.fail(error, call_id)
    return await gate.adecide(step, call_id)


class Recent(Generic[T]):
    """A thread-safe map that forgets its oldest entries, since a paused run may never be resumed."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._items: dict[Hashable, T] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        return self._items.get(key)

    def put(self, key: Hashable, value: T) -> None:
        with self._lock:
            self._items[key] = value
            if len(self._items) > self._size:
                del self._items[next(iter(self._items))]
