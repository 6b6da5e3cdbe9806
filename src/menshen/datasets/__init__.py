"""Building test and training sets: generate, expand, review, overlap, freeze, import."""

from menshen.datasets.drops import Drop
from menshen.datasets.expansion import ExpandOptions, expand
from menshen.datasets.manifest import refuse_evaluation_only
from menshen.datasets.review.outcome import apply_reviewed
from menshen.datasets.scenario import Scenario, load_scenarios

__all__ = ["Drop", "ExpandOptions", "Scenario", "apply_reviewed", "expand", "load_scenarios", "refuse_evaluation_only"]
