"""The real processes that run a target."""
