"""Adapters that put the guard in front of a framework's tools. Each module needs its own extra."""
