"""Keeps the harness to its side of the contract, however a scenario was written, generated or shrunk."""

from msgspec.structs import replace

from harness.history import Call
from harness.running.handle import Handle
from harness.scenario.format import Action
from harness.targets.spec import Traits


class Etiquette:
    def __init__(self, traits: Traits, calls: list[Call]) -> None:
        self._traits = traits
        self._calls = calls
        self._reserves: dict[str, list[tuple[Handle, int]]] = {}  # by op: who, and the index of the call
        self._endings: dict[str, tuple[object, int | None]] = {}

    def permit(self, step: Action, handle: Handle) -> Action | None:
        """The call to make next in place of this one, or None if the target must not get it."""
        if step.call != "open" and step.call not in self._traits.calls:
            return None
        if self._traits.kind == "ledger" or not step.op or step.bad_amount is not None:
            return step
        reserves = self._reserves.setdefault(step.op, [])
        if step.call == "reserve":
            if reserves and not (
                self._traits.idempotent and self._calls[reserves[0][1]].amount == step.amount
            ):
                return None
            reserves.append((handle, len(self._calls)))
            return step
        owners = [owner for owner, index in reserves if self._calls[index].answer is True]
        if not owners or not (self._traits.idempotent or (handle in owners and step.op not in self._endings)):
            return None
        held = self._calls[reserves[0][1]].amount
        if (
            step.amount is not None
            and step.amount != held
            and (step.amount > held or not self._traits.refunds)
        ):
            step = replace(step, amount=held)
        ending = (step.call, step.amount)
        return step if self._endings.setdefault(step.op, ending) == ending else None
