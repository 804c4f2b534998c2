"""Tells a target's own modules from the libraries under it."""

import contextlib
import importlib
import sys

_DRIVERS = {"apsw", "psycopg", "psycopg_binary", "redis"}


def is_targets_own(module: str) -> bool:
    package = module.partition(".")[0]
    return package not in sys.stdlib_module_names and package not in _DRIVERS


def import_all(modules: list[str]) -> None:
    for module in modules:
        with contextlib.suppress(Exception):  # then whoever needs it imports it, as without this
            importlib.import_module(module)
