"""What a run does to a store: make it, empty it, cut its power. One class for each kind."""

from harness.stores.base import Store
from harness.stores.directory import DirectoryStore
from harness.stores.server import PostgresqlStore, RedisStore
from harness.targets.spec import StoreKind

__all__ = ["STORES", "DirectoryStore", "Store"]

STORES: dict[StoreKind, type[Store]] = {
    "directory": DirectoryStore,
    "postgresql": PostgresqlStore,
    "redis": RedisStore,
}
