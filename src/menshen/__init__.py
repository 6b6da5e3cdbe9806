"""Menshen checks an LLM agent's tool call before it runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from menshen.errors import MenshenError
    from menshen.guard import Guard
    from menshen.schema import Finding, Sample, Step, Verdict

__version__ = "0.1.0"
__all__ = ["Finding", "Guard", "MenshenError", "Sample", "Step", "Verdict"]

_HOMES = {"Guard": "menshen.guard", "MenshenError": "menshen.errors"}


def __getattr__(name: str) -> Any:
    # Lazy, so that `menshen --help` does not pay for numpy and pydantic.
    if name not in __all__:
        raise AttributeError(f"module 'menshen' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "menshen.schema")), name)
