"""A run is a function from a scenario to a history. The runner holds only what is costly to make."""

import os
import stat
import time
from functools import cached_property

from harness.errors import Inconclusive
from harness.history import History
from harness.running.cluster import Cluster
from harness.running.execution import Execution, Target
from harness.running.interpreter import Interpreter
from harness.running.record import Options, Run
from harness.scenario.format import Scenario
from harness.steps import filter as filters
from harness.steps.decoding import Layout
from harness.steps.effects import Effects
from harness.steps.poller import Poller
from harness.stores import STORES, DirectoryStore, Store
from harness.stores.folders import Folders, Image
from harness.targets.spec import CONTROL, TargetSpec, Traits
from harness.workers.fork_server import ImportPlan
from harness.workers.pool import Pool
from harness.workers.shared_page import SharedPage

USUAL = Options()


class Runner:
    def __init__(self, spec: TargetSpec, scratch: str, call_timeout_s: float) -> None:
        self.spec, self.scratch = spec, scratch
        self._call_timeout_s = call_timeout_s
        self._poller = Poller()
        self._page = SharedPage(os.path.join(scratch, "page"))
        self._folders = Folders(os.path.join(scratch, "storage"))
        self._pools: dict[tuple[bool, bool], Pool] = {}
        self._created: dict[int, Image] = {}  # by cap

    @property
    def traits(self) -> Traits:
        return self._pool(Scenario()).traits

    @cached_property
    def store(self) -> Store:
        """The target's. A server starts when it is first asked for."""
        timeout_s = self._call_timeout_s + self.traits.recovery_s
        return STORES[self.traits.store](self._folders, self._poller, timeout_s)

    def run(self, scenario: Scenario, options: Options = USUAL) -> Run:
        watched = scenario.is_scheduled or options.inspected
        self._folders.renew(same_path=watched)
        pool = self._pool(scenario)
        store = DirectoryStore(self._folders, self._poller, 0) if scenario.control else self.store
        location = store.renew(watched=watched)
        if (no_filter := watched and filters.why_unavailable()) and not store.is_server:
            raise Inconclusive(f"the system-call filter cannot run here ({no_filter}). {filters.MEND}")
        pool.begin_run(scenario.processes)
        clock, traits, folders = self._page.clock, pool.traits, self._folders
        clock.skipped_s = max(options.not_before - time.time(), 0.0)
        run = Run(scenario, History(traits.kind, scenario.cap, [], traits.idempotent), Effects())
        run.began_at = clock.now()
        proxy = store.proxy if watched else None
        named = tuple(f"{path}/" for path in (folders.store, folders.current, folders.temporary))
        layout = Layout(f"{folders.root}/", named, proxy.port if proxy else None)
        cluster = Cluster(pool, self._poller, proxy, layout, run.effects, clock, options)
        target = Target(self.spec, traits, location, self._call_timeout_s)
        execution = Execution(run, target, options, cluster, store, self._page)
        interpreter = Interpreter(execution, can_filter=watched and not no_filter)
        try:
            may_copy = watched and not (options.exact or store.is_server or scenario.control)
            if "create" not in traits.calls or self._create(run, interpreter, may_copy=may_copy):
                pool.begin_run(scenario.processes)  # the creator is gone before any worker starts
                interpreter.play()
        except Exception:  # not a stop signal: that ends the whole job, without asking the fork servers
            cluster.close()
            raise
        finally:
            execution.track_unsynced(on=False)
        run.ended_at = clock.now()
        cluster.close()
        return run

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()
        if "store" in vars(self):
            self.store.close()

    def _pool(self, scenario: Scenario) -> Pool:
        key = (scenario.control, scenario.own_interpreters)
        if key not in self._pools:
            spec, folders = CONTROL if scenario.control else self.spec, self._folders
            plan = ImportPlan(
                spec, 0, self._page.path, folders.current, folders.temporary, self._call_timeout_s
            )
            self._pools[key] = Pool(plan, own_interpreters=scenario.own_interpreters)
        return self._pools[key]

    def _create(self, run: Run, interpreter: Interpreter, *, may_copy: bool) -> bool:
        """A search makes thousands of runs, which all start from a copy of one created store."""
        cap = run.scenario.cap
        if not (may_copy and cap in self._created):
            if not interpreter.create():
                return False
            image = self._folders.capture() if may_copy else {}
            if not image or not all(
                stat.S_ISDIR(node.mode) or stat.S_ISREG(node.mode) for node in image.values()
            ):
                return True
            self._created[cap] = image
            self._folders.restore({})  # so that the first run is like the rest
        self._folders.restore(self._created[cap])
        run.took_shortcut = True
        return True
