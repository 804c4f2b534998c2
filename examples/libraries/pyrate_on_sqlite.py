"""`pyrate-limiter` on SQLite as a budget: the cap is a rate per day, and an amount is an item's weight."""

from pyrate_limiter import Duration, Limiter, Rate, SingleBucketFactory, SQLiteBucket

# The bucket stores one row per unit of weight, so the largest amounts would fill the memory and the disk.
MAX_ROWS_PER_CALL = 10_000


class Default:
    refunds = False
    use_file_lock = False

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.bucket = SQLiteBucket.init_from_file(
            [Rate(cap, Duration.DAY)], db_path=f"{store}/bucket.db", use_file_lock=self.use_file_lock
        )
        # The thread that clears out expired items has nothing to do within the day.
        self.limiter = Limiter(SingleBucketFactory(self.bucket, schedule_leak=False))

    def reserve(self, op: str, amount: int) -> bool:
        if MAX_ROWS_PER_CALL < amount <= self.cap:
            raise OverflowError(f"a weight of {amount} needs too many rows")
        return bool(self.limiter.try_acquire(op, weight=amount, blocking=False))

    def exposure(self) -> int:
        return self.bucket.count()


class WithFileLock(Default):
    use_file_lock = True
