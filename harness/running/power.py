"""Cuts the power of a run: every worker dies, and the store keeps only what it had to."""

from harness.running.disk import Disk
from harness.running.record import Event
from harness.running.stage import Stage
from harness.scenario.format import Action, Survivors


class Power:
    """Made when set-up is over: all that is stored by then counts as durable."""

    def __init__(self, stage: Stage, surveyed: Action | None) -> None:
        self._stage = stage
        self.surveyed = surveyed  # the call whose possible cuts are only listed
        self.is_cut = False
        self.disk = Disk(stage.bench.storage)
        self._server = stage.bench.server if stage.traits.store != "directory" else None
        self._seen: set[int] = set()
        if self._server:
            self._server.hold_background_writes()

    def survey(self, at: int | None) -> None:
        requests = sum(
            bool(event.access and event.access.action == "send") for event in self._stage.run.events
        )
        for survivors, image in self.disk.outcomes():
            key = hash((at is None, requests, *((path, node.content) for path, node in image.items())))
            if key not in self._seen:
                self._seen.add(key)
                self._stage.run.power_cuts.append((at, survivors))

    def cut(self, keep: Survivors) -> None:
        stage = self._stage
        stage.run.events.append(Event("", -1, "power cut"))
        stage.kill(*stage.handles.values())
        stage.bench.storage.restore(self.disk.image(keep))
        if self._server:
            self._server.crash()
            stage.run.notes = ["the server was killed and restarted; commit synchronously, to logged tables"]
        else:
            stage.run.notes = self.disk.missing_syncs(keep)
        stage.start_recovery()
        self.is_cut = True
