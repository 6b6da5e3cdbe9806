"""Fitting, mining and calibrating."""
