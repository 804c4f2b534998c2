"""What a run does to a store: make it, empty it, cut its power. One class for each kind."""

from harness.stores.base import Store, Unsynced
from harness.stores.directory import DirectoryStore
from harness.stores.server import PostgresqlStore, RedisStore

__all__ = ["STORES", "DirectoryStore", "Store", "Unsynced"]

STORES: dict[str, type[Store]] = {
    "directory": DirectoryStore,
    "postgresql": PostgresqlStore,
    "redis": RedisStore,
}
