"""What one job keeps from run to run: slots, storage, a server, and what it has learnt of the target."""

import os
import random
import stat
import time
from urllib.parse import urlsplit

from harness import servers
from harness.gate.blind_spots import BlindSpots
from harness.history import History
from harness.running.player import Player
from harness.running.record import Run
from harness.running.stage import GateCameLate, Mode, Stage
from harness.running.storage import Image, Storage
from harness.scenario.format import Action, Scenario
from harness.targets.spec import CONTROL, TargetSpec, Traits
from harness.workers.board import Board
from harness.workers.pool import Pool
from harness.workers.slot import SlotPlan


class Bench:
    def __init__(self, spec: TargetSpec, folder: str, call_timeout_s: float) -> None:
        self.spec = spec
        self.call_timeout_s = call_timeout_s
        self.storage = Storage(os.path.join(folder, "storage"))
        self.board = Board(os.path.join(folder, "board"))
        self.server_if_started: servers.Server | None = None
        self.gate_before_open = bool(spec.command)  # opening starts a process
        self.gate_recovery = False  # calls after a fault wait, and the gate can skip that
        self.shortcuts = True  # copy a created store, keep spotless workers, skip recovery times
        self.clock_not_before = 0.0  # in Unix seconds: where the virtual clock starts, if that lies ahead
        self._pools: dict[tuple[bool, bool], Pool] = {}
        self._created: dict[int, Image | None] = {}  # by cap
        self._password = ""

    @property
    def traits(self) -> Traits:
        return self._pool(Scenario()).traits

    @property
    def server(self) -> servers.Server:
        if self.server_if_started is None:
            assert self.traits.store != "directory"
            self.server_if_started = servers.start(self.traits.store)
        return self.server_if_started

    def run(
        self,
        scenario: Scenario,
        mode: Mode = "quick",
        *,
        inspected: bool = False,
        surveyed: Action | None = None,
        dice: random.Random | None = None,
    ) -> Run:
        """`inspected` looks for shared memory. `surveyed` is a call whose power cuts are listed and not
        made. `dice` makes the choices that the schedule leaves open."""
        stage = self._set_stage(scenario, mode)
        stage.run.began_at = time.time() + self.board.skipped_s
        try:
            player = Player(stage, surveyed, dice)
            if self._create(stage, player):
                player.play()
            if inspected:
                for handle in stage.handles.values():
                    stage.run.blind_spots.inspect_mappings(handle.worker.pid, self.board.path)
        except Exception as error:  # not a stop signal: that ends the whole job, without asking the slots
            stage.kill(*stage.handles.values())
            if not isinstance(error, GateCameLate) or self.gate_before_open:
                raise
            self.gate_before_open = True
            return self.run(scenario, mode, inspected=inspected, surveyed=surveyed, dice=dice)
        stage.run.ended_at = time.time() + self.board.skipped_s
        stage.clear()
        return stage.run

    def without_password(self, text: str) -> str:
        return text.replace(self._password, "***") if self._password else text

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()
        if self.server_if_started:
            self.server_if_started.close()

    def _pool(self, scenario: Scenario) -> Pool:
        key = (scenario.control, scenario.own_interpreters)
        if key not in self._pools:
            spec = CONTROL if scenario.control else self.spec
            folders = self.storage.folders
            plan = SlotPlan(spec, 0, self.board.path, folders["cwd"], folders["tmp"], self.call_timeout_s)
            self._pools[key] = Pool(plan, own_interpreters=scenario.own_interpreters)
        return self._pools[key]

    def _set_stage(self, scenario: Scenario, mode: Mode) -> Stage:
        self.storage.renew()
        self.board.skipped_s = max(self.clock_not_before - time.time(), 0.0)
        pool = self._pool(scenario)
        store = self.storage.folders["store"]
        if pool.traits.store != "directory":
            store = self.server.fresh_url()
            self._password = urlsplit(store).password or ""
        pool.begin_run(scenario.processes)
        history = History(pool.traits.kind, scenario.cap, [], pool.traits.idempotent)
        return Stage(self, pool, Run(scenario, history, BlindSpots(self.storage.root)), store, mode)

    def _create(self, stage: Stage, player: Player) -> bool:
        """A search makes thousands of runs, which start from a copy of one created store."""
        scenario = stage.run.scenario
        if "create" not in stage.traits.calls:
            return True
        may_copy = stage.shortcuts and scenario.is_scheduled and stage.traits.store == "directory"
        if may_copy and not scenario.control and (image := self._created.get(scenario.cap)):
            self.storage.restore(image)
            stage.run.took_shortcut = True
            return True
        if not player.create():
            return False
        if may_copy and not scenario.control and scenario.cap not in self._created:
            self._created[scenario.cap] = _movable(self.storage.capture(), os.path.basename(stage.store))
        return True


def _movable(image: Image, store_name: str) -> Image | None:
    plain = all(stat.S_ISDIR(node.mode) or stat.S_ISREG(node.mode) for node in image.values())
    return (
        image if plain and not any(store_name.encode() in node.content for node in image.values()) else None
    )
