"""Where ledgers are kept. Each store's module, and its driver, loads when a location first needs it."""

import os
import re
from importlib import import_module

from budget.errors import LedgerError
from budget.stores.base import Settings, Store

_STORE_OF_SCHEME = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "redis": "redis",
    "rediss": "redis",
    "unix": "redis",
}
# A mistyped URL, or one that pathlib has folded to one slash. As a path it would be shown in errors.
_HAS_PASSWORD = re.compile(r"password=|^[^/:]*:/?[^/]*@|^(postgres(ql)?|rediss?):/")


def store_at(location: str | os.PathLike[str], settings: Settings) -> Store:
    """The store for a file's path or a server's URL, not yet connected."""
    if not isinstance(location, str | os.PathLike) or not os.fspath(location):
        raise ValueError("location must be a file's path or a server's URL")
    location = os.fspath(location)
    scheme, is_url, _ = location.partition("://")
    if not is_url and _HAS_PASSWORD.search(location):
        raise ValueError(
            "give a server's location as a URL in a str, such as postgresql://user:password@host/database"
        )
    kind = _STORE_OF_SCHEME.get(scheme) if is_url else "sqlite"
    if kind is None:
        raise ValueError("a ledger's URL starts with postgresql:// or redis://; for SQLite give a plain path")
    try:
        module = import_module(f"budget.stores.{kind}")
    except ImportError as error:
        raise LedgerError(f"{error}: install budget-harness with its [{kind}] extra") from error
    store: Store = module.STORE(location, settings)
    return store
