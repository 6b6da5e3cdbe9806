"""Blind review: two groups, a third for their splits, and a spot check."""
