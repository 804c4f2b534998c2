"""Keeps the harness to its side of the contract, however a scenario was written, generated or shrunk."""

from msgspec.structs import replace

from harness.history import Call
from harness.scenario.format import Action
from harness.targets.spec import Traits


class Preconditions:
    def __init__(self, traits: Traits, calls: list[Call]) -> None:
        self._traits = traits
        self._calls = calls
        self._reserves: dict[str, list[tuple[object, int]]] = {}  # by op: who, and the index of the call
        self._endings: dict[str, tuple[object, int | None]] = {}

    def permit(self, action: Action, client: object) -> Action | None:
        """The call to make next in place of this one, or None if the target must not get it."""
        idempotent, op = self._traits.idempotent, action.op
        if action.call != "open" and action.call not in self._traits.calls:
            return None
        if self._traits.kind == "ledger" or not op or action.bad_amount is not None:
            return action
        reserves = self._reserves.setdefault(op, [])
        if action.call == "reserve":
            if reserves and not (idempotent and self._calls[reserves[0][1]].amount == action.amount):
                return None
            reserves.append((client, len(self._calls)))
            return action
        owners = [owner for owner, index in reserves if self._calls[index].answer is True]
        if not owners or not (idempotent or (client in owners and op not in self._endings)):
            return None
        held = self._calls[reserves[0][1]].amount
        if action.amount is not None and (action.amount > held or not self._traits.refunds):
            action = replace(action, amount=held)
        ending = (action.call, action.amount)
        return action if self._endings.setdefault(op, ending) == ending else None
