"""Lets tasks run at their own pace."""

import time

from harness.running.execution import Execution
from harness.running.task import Task


def run_freely(execution: Execution, tasks: list[Task]) -> None:
    """Several tasks start from one barrier."""
    if len(tasks) > 1:
        with execution.barrier():
            clients = [task.client for task in tasks if task.begin(at_barrier=True)]
            execution.wait_until(lambda: all(client.is_paused or not client.busy for client in clients))
            for client in clients:
                client.is_paused = False
    while busy := [task.client for task in tasks if task.busy or task.begin()]:
        if all(client.is_paused for client in busy):  # each has reached its hold, so one at a time goes on
            busy[0].is_paused = False
            busy[0].worker.channel.send("go")
        moving = [client for client in busy if not client.is_paused]
        execution.wait_until(lambda: any(each.is_paused or not each.busy for each in moving))  # noqa: B023


def run_for(execution: Execution, tasks: list[Task], seconds: float) -> bool:
    """Stop holding the steps of scheduled tasks for that long. True if they all finished."""
    until = time.monotonic() + seconds
    for task in tasks:
        task.is_waiting = False
        task.client.inbox.release_all()
    while True:
        for task in tasks:
            execution.accept_answer(task.client)
            if len(execution.clients) > 1:
                task.end_if_raised()
        is_finished = not [task for task in tasks if task.busy or task.begin()]
        if is_finished or time.monotonic() > until:
            break
        execution.cluster.poll(until - time.monotonic())
    for task in tasks:
        task.client.inbox.is_holding = True
    return is_finished
