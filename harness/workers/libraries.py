"""Tells a target's own modules from the libraries under it."""

import sys

_DRIVERS = {"apsw", "psycopg", "psycopg_binary", "redis"}


def is_targets_own(module: str) -> bool:
    package = module.partition(".")[0]
    return package not in sys.stdlib_module_names and package not in _DRIVERS


def is_safe_to_preload(module: str) -> bool:
    """A target's own modules may read settings at import that its `__init__` has just made."""
    return not is_targets_own(module) or module.startswith("budget.stores.")
