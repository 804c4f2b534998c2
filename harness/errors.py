"""The ways a command ends without a verdict on the target."""


class UsageError(Exception):
    """Wrong usage, a bad file or a broken adapter: exit 2. The message gives the cause and the mend."""


class Inconclusive(Exception):
    """Something could not run or be decided: exit 3. The message gives the reason and the mend."""


class Unmodelled(Inconclusive):
    """The target does something that the harness cannot see into, so further runs cannot make a pass."""
