"""Language models as scorers, and the one client for outside model services."""

from menshen.judges.protocol import Judge, Judgment
from menshen.judges.spec import load_judge

__all__ = ["Judge", "Judgment", "load_judge"]
