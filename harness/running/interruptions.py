"""The faults that stop a worker between two steps: a kill, a power cut and a stall."""

import os
import signal

from harness.running.execution import Execution
from harness.running.free import run_for
from harness.running.task import Task

STALL_S = 6.0  # real time: a little over the commonest timeout


def interrupt(execution: Execution, task: Task, *, at_end: bool) -> bool:
    """Kill the worker or cut the power, if the call's fault is due."""
    fault, run, unsynced = task.fault, execution.run, execution.unsynced
    if not fault or fault.kind not in ("kill", "power_cut") or not task.client.alive:
        return False
    if unsynced and fault.kind == "power_cut" and execution.options.surveyed is task.action:
        for survivors, result in unsynced.power_cuts():
            run.power_cuts.setdefault((at_end, result), (None if at_end else task.steps_made, survivors))
        task.fault = None if at_end else fault
        return False
    if not at_end and fault.at != task.steps_made:
        return False
    run.faults_injected += 1
    if unsynced and fault.kind == "power_cut":
        execution.kill_all("power cut")
        run.notes = unsynced.cut_power(fault.keep)
        execution.track_unsynced(on=False)
        execution.start_recovery()
    else:
        if at_end:
            execution.take_back_answer(task.client)
        execution.kill(task.client, why="killed")
    return True


def stall(execution: Execution, task: Task, others: list[Task]) -> None:
    """The others run freely, on the real clock, until they finish or the time is up."""
    step = task.next_step
    assert step
    execution.run.faults_injected += 1
    execution.log(task.client, "stalls", step)
    task.fault = None
    os.killpg(task.client.worker.pid, signal.SIGSTOP)  # or its client would time out on a held request
    run_for(execution, others, max(STALL_S, execution.traits.recovery_s + 1))
    if task.client.alive:
        task.release(step)
        os.killpg(task.client.worker.pid, signal.SIGCONT)
        task.settle()
