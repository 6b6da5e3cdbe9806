"""The embedded model: its weights, and findings to a score."""

from menshen.model.embedded import Assessment, EmbeddedModel
from menshen.model.reasons import language_of

__all__ = ["Assessment", "EmbeddedModel", "language_of"]
