"""Plays a scenario's steps in order, then has a new process read the store."""

import random
import time
from contextlib import closing

from harness.history import Call
from harness.running.disk import Disk
from harness.running.etiquette import Etiquette
from harness.running.free import await_workers, run_freely
from harness.running.handle import Handle
from harness.running.lanes import Lane
from harness.running.mishaps import DISK_FAULTS
from harness.running.power import Power
from harness.running.record import Event
from harness.running.scheduler import Scheduler
from harness.running.stage import Stage
from harness.scenario.format import READER, Action
from harness.scenario.schedule import to_choices

_SLOW_RECOVERY_S = 0.2


class Player:
    def __init__(self, stage: Stage, surveyed: Action | None, dice: random.Random | None) -> None:
        self.stage = stage
        self.etiquette = Etiquette(stage.traits, stage.run.history.calls)
        self._surveyed = surveyed
        self._dice = dice
        self._power: Power | None = None
        faults = [call.fault for call in stage.run.scenario.calls() if call.fault]
        self._cuts_power = any(fault.kind == "power_cut" for fault in faults)
        self._uses_gate = stage.run.scenario.is_scheduled

    def create(self) -> bool:
        """Run `create` in a process of its own. It shows in the history only if it fails."""
        stage = self.stage
        handle = stage.handle("creator")
        stage.begin(handle, Action("creator", "open"), method="create")
        await_workers(stage, lambda: not handle.busy)
        stage.clear()
        stage.pool.give_back()
        if stage.run.history.calls[0].status != "returned":
            return False
        del stage.run.history.calls[:], stage.run.steps[:], stage.run.events[:]
        return True

    def play(self) -> None:
        run = self.stage.run
        try:
            if run.scenario.stress:
                from harness.running.stress import run_stress

                run_stress(self.stage, self.etiquette, run.scenario.stress)
            for step in run.scenario.actions:
                self._play_step(step)
                if run.is_over:
                    return
            self._read_store()
        finally:
            if self._power:
                self._power.disk.close()

    def _play_step(self, step: Action) -> None:
        stage = self.stage
        if step.call == "restart":
            if step.worker in stage.handles:
                stage.kill(stage.handles[step.worker], mishap="killed")
        elif step.call == "wipe":
            stage.wipe()
        else:
            lanes: dict[str, list[Action]] = {}
            for call in step.calls:
                lanes.setdefault(call.worker, []).append(call)
            for name, calls in lanes.items():
                if calls[0].call != "open":
                    self._open(name)
            self._drive(step, lanes)
            if step.crash:
                self._read_store()

    def _read_store(self) -> None:
        if READER in self.stage.handles:
            self.stage.kill(self.stage.handles[READER])
        for name in ("exposure", "snapshot"):
            self._open(READER)
            self._insist(Action(READER, name))

    def _open(self, name: str) -> None:
        if not self.stage.run.is_over and not self._new_or_live(name).opened:
            self._insist(Action(name, "open"))

    def _insist(self, step: Action) -> None:
        """A try that failed within the recovery time says nothing, so one more follows it."""
        if not self.stage.run.is_over and self._drive(step, {step.worker: [step]}):
            self._drive(step, {step.worker: [step]})

    def _new_or_live(self, name: str) -> Handle:
        handle = self.stage.handle(name)
        if self._uses_gate and self.stage.bench.gate_before_open:
            self.stage.gate(handle)
        return handle

    def _drive(self, step: Action, calls: dict[str, list[Action]]) -> bool:
        """True if the target's recovery time then had to be waited out."""
        stage, run = self.stage, self.stage.run
        first_call, started = len(run.history.calls), time.monotonic()
        if self._cuts_power and self._power is None and step.call != "open":
            self._power = Power(stage, self._surveyed)
        power = self._power if self._power and not self._power.is_cut else None
        lanes = [
            Lane(stage, self.etiquette, self._new_or_live(name).name, steps) for name, steps in calls.items()
        ]
        recovering = run.struck > 0 and (stage.bench.gate_recovery or stage.traits.recovery_s > 0)
        choices = to_choices(step.schedule or [])
        if not power and step.fault and step.fault.kind in DISK_FAULTS and step.fault.at is not None:
            with closing(Disk(stage.bench.storage)) as disk:
                Scheduler(stage, lanes, choices, self._dice, disk, None).run()
                self._lose_unwritten_data(disk)
        elif step.is_scheduled or power or recovering:
            Scheduler(stage, lanes, choices, self._dice, power.disk if power else None, power).run()
        else:
            run_freely(stage, lanes)
            # It may be waiting for a dead worker's lock to go stale, which the gate can skip.
            stage.bench.gate_recovery |= run.struck > 0 and time.monotonic() - started > _SLOW_RECOVERY_S
        if not any(self._is_excused(call) for call in run.history.calls[first_call:]):
            return False
        self._wait_out_recovery(virtually=recovering)
        return True

    def _lose_unwritten_data(self, disk: Disk) -> None:
        """A call that answers although its sync failed has promised what the disk does not hold."""
        stage = self.stage
        if (loss := disk.after_failed_syncs()) and stage.run.history.calls[-1].status == "returned":
            image, names = loss
            stage.run.events.append(Event("", -1, "the data that failed to sync leaves the cache"))
            stage.kill(*stage.handles.values())
            stage.bench.storage.restore(image)
            stage.run.notes = [
                f"the sync of {name} failed, and the call answered all the same" for name in names
            ]

    def _is_excused(self, call: Call) -> bool:
        """Whether only the recovery time explains that the call failed."""
        if not call.recovering or (call.status != "raised" and call.answer is not False):
            return False
        calls = self.stage.run.history.calls
        at_most = sum(each.amount for each in calls if each.name == "reserve" and each.answer is not False)
        return call.status == "raised" or at_most + call.amount <= self.stage.run.history.cap

    def _wait_out_recovery(self, *, virtually: bool) -> None:
        stage = self.stage
        left_s = max(stage.recovers_at - stage.now(), 0)
        if virtually and stage.skips_time and stage.traits.store == "directory":
            stage.bench.board.skipped_s += left_s
            stage.run.took_shortcut = True
        while (left_s := stage.recovers_at - stage.now()) > 0:
            stage.pump(left_s)
