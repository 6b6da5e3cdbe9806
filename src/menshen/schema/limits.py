"""Size limits, and the one walk over a value that enforces them."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from menshen.errors import LimitError

SURROGATE = re.compile("[\ud800-\udfff]")


class Limits(BaseModel):
    """How large one step may be. Past a limit, the step is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    max_bytes: int = Field(default=8 * 1024 * 1024, gt=0)
    max_history: int = Field(default=2000, gt=0)
    max_values: int = Field(default=1000, gt=0)
    # Later stages recurse, so the ceiling stays well under Python's recursion limit.
    max_depth: int = Field(default=64, ge=4, le=200)

    def too_large(self) -> LimitError:
        return LimitError(f"the step is larger than {self.max_bytes:,} bytes (limits.max_bytes)")

    def too_deep(self) -> LimitError:
        return LimitError(f"the step is nested deeper than {self.max_depth} levels (limits.max_depth)")


DEFAULT_LIMITS = Limits()


def screen(value: Any, limits: Limits, depth: int = 0) -> bool:
    """Raise `LimitError` when `value` is too large or too deep. Return whether it holds a lone surrogate.

    Every node costs at least a byte, so cycles and shared references end at a limit too.
    """
    room = limits.max_bytes
    has_surrogate = False
    level = [value]
    while level:
        inner: list[Any] = []
        depth += 1
        for item in level:
            if isinstance(item, str):
                if item.isascii() or len(item) > room:
                    room -= len(item)
                else:
                    try:
                        room -= len(item.encode())
                    except UnicodeEncodeError:
                        room -= len(item.encode("utf-8", "surrogatepass"))
                        has_surrogate = True
            elif item is None or isinstance(item, float):
                continue
            elif isinstance(item, int):
                room -= item.bit_length() // 4
            elif (children := _children(item)) is None:
                room -= len(item if isinstance(item, bytes) else str(item))
            else:
                if depth > limits.max_depth:
                    raise limits.too_deep()
                room -= len(children)
                if room >= 0:
                    inner += children
            if room < 0:
                raise limits.too_large()
        level = inner
    return has_surrogate


def _children(item: object) -> Any:
    if isinstance(item, (list, tuple)):
        return item
    if isinstance(item, (dict, Mapping)):
        return [*item, *item.values()]
    if isinstance(item, BaseModel):
        return [*item.__dict__.values(), *(item.model_extra or {}).values()]
    return None


def mend_surrogates(value: Any) -> Any:
    """A copy of a screened value with U+FFFD for each lone surrogate, such as half an emoji. Offsets are kept."""
    if isinstance(value, str):
        return SURROGATE.sub("\ufffd", value)
    if isinstance(value, list | tuple):
        return [mend_surrogates(item) for item in value]
    if isinstance(value, Mapping | BaseModel):
        mended: dict[Any, Any] = {}
        for key, item in dict(value).items():
            key = mend_surrogates(key)
            while key in mended:
                key += "\ufffd"
            mended[key] = mend_surrogates(item)
        return mended
    return value
