"""The guard, its settings, and the gate that framework adapters call."""

from menshen.guard.gate import Approver, Decision, Gate
from menshen.guard.guard import Guard
from menshen.guard.settings import Settings

__all__ = ["Approver", "Decision", "Gate", "Guard", "Settings"]
