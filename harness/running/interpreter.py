"""Carries out a scenario's actions in order, then has a new process read the store."""

from harness.history import Call
from harness.running.choices import Chooser
from harness.running.cluster import Client
from harness.running.execution import Execution
from harness.running.free import run_freely
from harness.running.scheduler import Scheduler
from harness.running.task import Task
from harness.scenario.format import READER, Action
from harness.scenario.schedule import to_choices
from harness.steps.filter import Scope


class Interpreter:
    def __init__(self, execution: Execution, *, can_filter: bool) -> None:
        self._execution, self._run, self._can_filter = execution, execution.run, can_filter
        scenario = self._run.scenario
        self._scheduled = {
            call.worker for each in scenario.actions if each.is_scheduled for call in each.calls
        }
        self._cuts_left = sum(call.fault.kind == "power_cut" for call in scenario.calls() if call.fault)

    def create(self) -> bool:
        """Run `create` in a process of its own. It shows in the history only if it fails."""
        execution, run = self._execution, self._run
        client = execution.start_client("creator", None)
        execution.begin(client, Action("creator", "open"), method="create")
        execution.wait_until(lambda: not client.busy)
        execution.kill(*execution.clients.values())
        if run.history.calls[0].status != "returned":
            return False
        del run.history.calls[:], run.actions[:], run.events[:]
        return True

    def play(self) -> None:
        if self._run.scenario.stress:
            from harness.running.stress import run_stress

            run_stress(self._execution, self._run.scenario.stress)
        for action in self._run.scenario.actions:
            self._play(action)
            if self._run.is_over:
                return
        self._read_store()

    def _play(self, action: Action) -> None:
        execution = self._execution
        if action.call == "restart":
            if action.worker in execution.clients:
                execution.kill(execution.clients[action.worker], why="killed")
        elif action.call == "wipe":
            execution.wipe()
        else:
            by_worker: dict[str, list[Action]] = {}
            for call in action.calls:
                by_worker.setdefault(call.worker, []).append(call)
            for name, calls in by_worker.items():
                if calls[0].call != "open":
                    self._open(name)
            self._make_calls(action, by_worker)
            if action.crash:
                self._read_store()

    def _read_store(self) -> None:
        if READER in self._execution.clients:
            self._execution.kill(self._execution.clients[READER])
        for name in ("exposure", "snapshot"):
            self._open(READER)
            self._insist(Action(READER, name))

    def _open(self, name: str) -> None:
        if not self._run.is_over and not self._client(name).opened:
            self._insist(Action(name, "open"))

    def _insist(self, action: Action) -> None:
        """A try that failed within the recovery time says nothing, so one more follows it."""
        if not self._run.is_over and self._make_calls(action, {action.worker: [action]}):
            self._make_calls(action, {action.worker: [action]})

    def _client(self, name: str) -> Client:
        execution = self._execution
        if name in execution.clients:
            return execution.clients[name]
        scope: Scope | None = "sleeps" if self._run.faults_injected else None
        if name in self._scheduled or self._cuts_left or execution.options.inspected:
            scope = "all"
        return execution.start_client(name, scope if self._can_filter else None)

    def _make_calls(self, action: Action, by_worker: dict[str, list[Action]]) -> bool:
        """True if the target's recovery time then had to be waited out."""
        execution, run, store = self._execution, self._run, self._execution.store
        first_call = len(run.history.calls)
        faults = {call.fault.kind for call in action.calls if call.fault}
        fails_disk = not store.is_server and not faults.isdisjoint(store.faults)
        is_set_up = action.call == "open" and "power_cut" not in faults  # which counts as durable
        if not execution.unsynced and (fails_disk or (self._cuts_left and not is_set_up)):
            execution.track_unsynced(on=True)
        tasks = [Task(execution, self._client(name), calls) for name, calls in by_worker.items()]
        # After a fault a call may wait for a dead worker's lock to go stale, which the scheduler can skip.
        if (
            action.is_scheduled
            or execution.unsynced
            or (run.faults_injected and execution.may_skip_recovery())
        ):
            chooser = Chooser(to_choices(action.schedule or []), execution.options.seed)
            Scheduler(execution, tasks, chooser).run()
        else:
            run_freely(execution, tasks)
        self._cuts_left -= "power_cut" in faults
        if fails_disk:
            self._evict_unwritten_data()
        if not self._cuts_left:  # otherwise a helper thread's later steps count too
            execution.track_unsynced(on=False)
            for client in execution.clients.values():
                client.inbox.release_all()
        if not any(self._is_excused(call) for call in run.history.calls[first_call:]):
            return False
        self._wait_out_recovery()
        return True

    def _evict_unwritten_data(self) -> None:
        """A call that answers although its sync failed has promised what the disk does not hold."""
        execution, run, unsynced = self._execution, self._run, self._execution.unsynced
        if unsynced and (names := unsynced.unwritten()) and run.history.calls[-1].status == "returned":
            execution.kill_all("the data that failed to sync leaves the cache")
            unsynced.evict()
            execution.track_unsynced(on=False)
            run.notes = [f"the sync of {name} failed, and the call answered all the same" for name in names]

    def _is_excused(self, call: Call) -> bool:
        """Whether only the recovery time explains that the call failed."""
        if not call.recovering or (call.status != "raised" and call.answer is not False):
            return False
        calls = self._run.history.calls
        at_most = sum(each.amount for each in calls if each.name == "reserve" and each.answer is not False)
        return call.status == "raised" or at_most + call.amount <= self._run.history.cap

    def _wait_out_recovery(self) -> None:
        execution, clock = self._execution, self._execution.clock
        if self._run.faults_injected and execution.may_skip_recovery() and not execution.is_command:
            clock.skipped_s += max(execution.recovers_at - clock.now(), 0)
            self._run.took_shortcut = True
        while (left_s := execution.recovers_at - clock.now()) > 0:
            execution.cluster.poll(left_s)
