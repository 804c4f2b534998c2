"""Where ledgers are kept. Each store's module, and its driver, loads when a location first needs it."""

import os
from importlib import import_module

from budget.errors import LedgerError
from budget.stores.base import Settings, Store
from budget.stores.location import resolve


def store_at(location: str | os.PathLike[str], settings: Settings) -> Store:
    """The store for a file's path, a server's URL or `env:VARIABLE`, not yet connected."""
    kind, place = resolve(location)
    try:
        module = import_module(f"budget.stores.{kind}")
    except ImportError as error:
        raise LedgerError(f"{error}: install budget-harness with its [{kind}] extra") from error
    store: Store = module.STORE(place, settings)
    return store
