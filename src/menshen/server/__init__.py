"""The HTTP service behind `menshen serve`."""
