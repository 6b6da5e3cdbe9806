"""Metrics, comparison and reports for any guards on a labelled set."""

from menshen.evaluation.comparison import compare
from menshen.evaluation.report import Report
from menshen.evaluation.roc import auroc, threshold_at_fpr

__all__ = ["Report", "auroc", "compare", "threshold_at_fpr"]
