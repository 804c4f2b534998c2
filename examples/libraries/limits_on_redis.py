"""`limits` on Redis as a budget: the cap is a limit per day, and an amount is the cost of a hit."""

from limits import RateLimitItemPerDay
from limits.storage import RedisStorage
from limits.strategies import FixedWindowRateLimiter, RateLimiter, SlidingWindowCounterRateLimiter


class SlidingWindowCounter:
    store = "redis"
    refunds = False
    strategy: type[RateLimiter] = SlidingWindowCounterRateLimiter

    def __init__(self, store: str, cap: int) -> None:
        self.limit = RateLimitItemPerDay(cap)
        self.limiter = self.strategy(RedisStorage(store))

    def reserve(self, op: str, amount: int) -> bool:
        return self.limiter.hit(self.limit, "budget", cost=amount)

    def exposure(self) -> int:
        return self.limit.amount - self.limiter.get_window_stats(self.limit, "budget").remaining


class FixedWindow(SlidingWindowCounter):
    strategy = FixedWindowRateLimiter
