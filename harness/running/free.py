"""Lets lanes run at their own pace, from a common start."""

import time
from collections.abc import Callable

from harness.running.lanes import Lane
from harness.running.stage import Stage


def run_freely(stage: Stage, lanes: list[Lane]) -> None:
    if len(lanes) > 1:
        with stage.bench.board.barrier():
            for lane in lanes:
                lane.begin_next(at_barrier=True)
            await_workers(stage, lambda: all(lane.handle.waiting or not lane.handle.busy for lane in lanes))
            for lane in lanes:
                lane.handle.waiting = False
    while busy := [lane.handle for lane in lanes if lane.handle.busy or lane.begin_next()]:
        if all(handle.waiting for handle in busy):  # each has reached its hold, so one at a time goes on
            busy[0].waiting = False
            busy[0].worker.channel.send("go")
        moving = [handle for handle in busy if not handle.waiting]
        await_workers(stage, lambda: any(each.waiting or not each.busy for each in moving))  # noqa: B023


def await_workers(stage: Stage, done: Callable[[], bool]) -> None:
    """If they do not get there in time, every running call has hung."""
    deadline = time.monotonic() + stage.patience_s
    while not done():
        if (left_s := deadline - time.monotonic()) <= 0:
            stage.give_up(*(handle for handle in stage.handles.values() if handle.busy))
            return
        stage.pump(left_s)
