"""The zoo's members, and what the harness must say about each."""

from pathlib import Path

import msgspec

from harness.history import ViolationKind
from harness.results import CHECKS, CheckResult

ZOO = Path(__file__).with_name("zoo.toml")


class Member(msgspec.Struct, forbid_unknown_fields=True):
    story: str
    target: str = ""
    command: str = ""
    fails: dict[str, list[ViolationKind]] = {}
    passes: list[str] = []
    never_passes: list[str] = []
    never_fails: list[str] = []
    options: list[str] = []  # for `verify`
    folder: str = ""  # that of the file which lists it: its paths start there

    def __post_init__(self) -> None:
        if bool(self.target) == bool(self.command):
            raise ValueError("a member has either a target or a command")
        if unknown := set(self.listed_checks) - set(CHECKS):
            raise ValueError(f"no such check: {', '.join(sorted(unknown))}")
        if self.options and self.is_correct:
            raise ValueError("a member with options lists the checks that they are for")

    @property
    def name(self) -> str:
        if self.target:
            return Path(self.target).name.replace(".py:", ":")
        program = Path(self.command.split()[-1])
        return f"{program.parent.name}:{program.stem}"

    @property
    def arguments(self) -> list[str]:
        """How to name it to `verify`, run in its folder."""
        return [self.target] if self.target else ["--command", self.command]

    @property
    def listed_checks(self) -> list[str]:
        return [*self.fails, *self.passes, *self.never_passes, *self.never_fails]

    @property
    def is_correct(self) -> bool:
        return not self.listed_checks

    def surprise(self, check: str, result: CheckResult) -> str | None:
        """What is wrong with this result, if anything."""
        kinds = {finding.kind for finding in result.violations}
        if check in self.fails:
            wanted = self.fails[check]
            expected = f"fail {' or '.join(wanted)}".strip()
            as_expected = result.verdict == "fail" and (not wanted or not kinds.isdisjoint(wanted))
        elif check in self.never_passes:
            expected = "fail or inconclusive"
            as_expected = result.verdict in ("fail", "inconclusive")
        elif check in self.never_fails:
            expected = "pass or inconclusive"
            as_expected = result.verdict in ("pass", "inconclusive")
        elif check in self.passes or self.is_correct:
            expected = "pass"
            is_guard = (check, result.verdict) == ("scenarios", "not_applicable")
            as_expected = result.verdict == "pass" or (is_guard and self.is_correct)
        else:
            return None
        if as_expected:
            return None
        details = [f"{finding.kind}: {finding.message}" for finding in result.violations[:1]] or [
            result.reason
        ]
        return f"{check}: expected {expected}, got {result.verdict}. {details[0]}".strip()


class Zoo(msgspec.Struct, forbid_unknown_fields=True):
    member: list[Member]


def load_members(file: Path = ZOO) -> list[Member]:
    members = msgspec.toml.decode(file.read_bytes(), type=Zoo).member
    return [msgspec.structs.replace(member, folder=str(file.absolute().parent)) for member in members]
