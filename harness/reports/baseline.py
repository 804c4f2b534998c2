"""The failures of an earlier JSON report, which a run may repeat without failing."""

import json
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from harness.documents import Versioned, load_file, require_format
from harness.errors import UsageError
from harness.reports.text import printable
from harness.results import CheckResult, Failure, Finding

_FORMAT = 1
_LIMIT_BYTES = 256 * 2**20  # a report holds its timelines whole
_MEND = "Make one with `budget-harness verify --json FILE`."


class _Violation(msgspec.Struct):
    kind: str
    workload: str | None = None


class _Check(msgspec.Struct):
    violations: list[_Violation] = []


class _Report(msgspec.Struct):
    """The part of a report that a baseline needs, so that one trimmed by hand still loads."""

    checks: dict[str, _Check]


class Baseline(NamedTuple):
    failures: frozenset[Failure] = frozenset()

    @classmethod
    def load(cls, path: str | Path) -> Self:
        def parse(data: bytes) -> _Report:
            document = json.loads(data)
            require_format(msgspec.convert(document, Versioned).format, _FORMAT, path)
            return msgspec.convert(document, _Report)

        failures = set()
        for check, result in load_file(path, parse, "a JSON report", _MEND, _LIMIT_BYTES).checks.items():
            for violation in result.violations:
                if violation.workload is None:
                    raise UsageError(
                        f"{path}: the {violation.kind!r} violation of {check!r} names no workload, "
                        f"so as a baseline it would hide new failures of that kind. {_MEND}"
                    )
                failures.add(Failure(check, violation.kind, printable(violation.workload)))
        return cls(frozenset(failures))

    def knows(self, check: str, finding: Finding) -> bool:
        seen = _failure(check, finding)
        return any(_is_same(known, seen) for known in self.failures)

    def mended(self, checks: dict[str, CheckResult]) -> list[Failure]:
        """The known failures that went away. A workload that reached no verdict proves nothing."""
        seen = {_failure(name, finding) for name, result in checks.items() for finding in result.violations}
        decided = {
            (name, printable(workload))
            for name, result in checks.items()
            for workload, verdict in result.workloads.items()
            if verdict in ("pass", "fail")
        }
        gone = sorted(known for known in self.failures if not any(_is_same(known, each) for each in seen))
        return [failure for failure in gone if (failure.check, failure.workload) in decided]


def _is_same(known: Failure, seen: Failure) -> bool:
    """In `stress` one fault shows as one kind today and as another tomorrow."""
    return known == seen or (known.check == seen.check == "stress" and known.workload == seen.workload)


def _failure(check: str, finding: Finding) -> Failure:
    """The workload is made printable, so that a name which JSON cannot hold still equals itself."""
    return Failure(check, finding.kind, printable(finding.workload))
