"""Correct guards whose steps format 1 counts in another way."""

import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "zoo" / "targets"))

from guards import FlockRename
from guards_redis import LuaScript


class SleepsFirst(FlockRename):
    def locked(self):
        time.sleep(0.001)
        return super().locked()


class Pipeline(LuaScript):
    def add(self, amount, limit):
        self.client.pipeline(transaction=False).incr("calls").get("spent").execute()
        return super().add(amount, limit)
