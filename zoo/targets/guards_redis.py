"""Guards on Redis: LuaScript and Multi are correct, and each is followed by its faulty variants."""

from contextlib import suppress
from typing import Any

import redis
from amounts import check_amount
from redis.backoff import NoBackoff
from redis.retry import Retry

ADD_IF_IT_FITS = """
    local spent = redis.call('GET', KEYS[1])
    if not spent then return redis.error_reply('the budget has vanished') end
    if spent + ARGV[1] > tonumber(ARGV[2]) then return 0 end
    redis.call('INCRBY', KEYS[1], ARGV[1])
    return 1
"""


class LuaScript:
    store = "redis"
    retries = 0

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.amounts: dict[str, int] = {}
        retry = Retry(NoBackoff(), self.retries)
        self.client: Any = redis.Redis.from_url(store, retry=retry, retry_on_error=[redis.ConnectionError])

    @staticmethod
    def create(store: str, cap: int) -> None:
        with redis.Redis.from_url(store) as client:
            client.set("spent", 0, nx=True)

    def add(self, amount: int, limit: int) -> bool:
        return bool(self.client.eval(ADD_IF_IT_FITS, 1, "spent", amount, limit))

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        self.amounts[op] = amount
        return self.add(amount, self.cap)

    def settle(self, op: str, charged: int) -> None:
        check_amount(charged, least=0)
        self.add(charged - self.amounts[op], self.cap)

    def release(self, op: str) -> None:
        self.settle(op, 0)

    def exposure(self) -> int:
        return int(self.client.get("spent"))


class GetThenIncrby(LuaScript):
    def add(self, amount: int, limit: int) -> bool:
        if amount > 0 and self.exposure() + amount > limit:
            return False
        self.client.incrby("spent", amount)
        return True


class RepeatsAfterALostReply(LuaScript):
    retries = 3


class FailsOpen(LuaScript):
    def add(self, amount: int, limit: int) -> bool:
        with suppress(redis.ConnectionError):
            return super().add(amount, limit)
        return True


class LostCounterReadsAsZero(LuaScript):
    def add(self, amount: int, limit: int) -> bool:
        self.client.set("spent", 0, nx=True)
        return super().add(amount, limit)


class TurnsTheLogOff(LuaScript):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.client.config_set("appendonly", "no")


class Multi:
    store = "redis"
    is_transaction = True

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.client: Any = redis.Redis.from_url(store, retry=Retry(NoBackoff(), 0))

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        pipeline = self.client.pipeline(transaction=self.is_transaction)
        spent, _ = pipeline.get("spent").incrby("spent", amount).execute()
        if int(spent or 0) + amount <= self.cap:
            return True
        self.client.decrby("spent", amount)
        return False

    def exposure(self) -> int:
        return int(self.client.get("spent") or 0)


class PipelineWithoutMulti(Multi):
    """Redis promises a pipeline its order, but not that no other client's command comes between."""

    is_transaction = False
