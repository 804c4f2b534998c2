"""The calls that each kind of target has. Whatever checks, makes or words a call reads this table."""

from collections.abc import Mapping
from typing import NamedTuple

from harness.history import Kind

_AMOUNT_PARAMETERS = ("amount", "maximum", "charged")


class Signature(NamedTuple):
    parameters: tuple[str, ...] = ()  # in order, and as a `--command` program gets them
    least_amount: int | None = None  # None if it takes no amount
    required: bool = False

    @property
    def takes_op(self) -> bool:
        return "op" in self.parameters

    @property
    def takes_amount(self) -> bool:
        return self.least_amount is not None


_INTENT = ("op", "tool", "arguments", "maximum", "quote")
_OPEN = Signature(("store", "cap"), required=True)  # an adapter's __init__
_COMMON = {"open": _OPEN, "exposure": Signature(required=True), "create": Signature(_OPEN.parameters)}
# A new call is a row here, and a name in `CallName` so that files may hold it.
CALLS: dict[Kind, dict[str, Signature]] = {
    "ledger": {
        **_COMMON,
        "reserve": Signature(_INTENT, least_amount=1, required=True),
        "claim": Signature(_INTENT, least_amount=1, required=True),
        "reconcile": Signature(("op", "charged", "evidence"), least_amount=0, required=True),
        "cancel": Signature(("op",)),
        "snapshot": Signature(),
    },
    "guard": {
        **_COMMON,
        "reserve": Signature(("op", "amount"), least_amount=1, required=True),
        "settle": Signature(("op", "charged"), least_amount=0),
        "release": Signature(("op",)),
    },
}
BY_NAME = CALLS["ledger"] | CALLS["guard"]  # the kinds agree on whether a call takes an op or an amount


def positional_arguments(kind: Kind, name: str, values: Mapping[str, object]) -> tuple[object, ...]:
    """Picks the call's arguments out of `values`, where "amount" stands for a maximum or a charge too."""
    parameters = CALLS[kind][name].parameters
    return tuple(values["amount" if each in _AMOUNT_PARAMETERS else each] for each in parameters)
