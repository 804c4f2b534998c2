"""A run's options: the command line, laid over `[tool.budget-harness]` of the nearest pyproject.toml."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from harness.documents import load_file, parse_toml, suggestion
from harness.errors import UsageError
from harness.results import CHECKS
from harness.targets.spec import TargetSpec, is_file_target, parse_command, parse_target

REPORTS = ("json", "junit", "html")
_PATH_OPTIONS = ("baseline", "out", *REPORTS, "scenarios", "golden")

_Text = Annotated[str, Meta(pattern=r"\A[^\x00]+\Z")]
_Seconds = Annotated[float, Meta(gt=0, le=1_000_000)]
_SECONDS = "a number of seconds above 0, at most 1000000"


class Settings(msgspec.Struct, dict=True):
    """Each option's type ends with the words for it in an error."""

    target: Annotated[_Text, "sqlite, postgresql, redis, FILE.py[:Class] or module:Class"] = "sqlite"
    command: Annotated[_Text | None, "a program and its arguments, in one string"] = None
    only: Annotated[list[str], "a list of check names"] = []  # empty for every check
    skip: Annotated[list[str], "a list of check names"] = []
    workload: Annotated[_Text | None, "the name of a workload"] = None
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1), "a whole number that fits 64 bits"] = 0
    jobs: Annotated[Annotated[int, Meta(ge=1, le=1024)] | None, "a whole number from 1 to 1024"] = None
    time_limit: Annotated[_Seconds | None, _SECONDS] = None
    call_timeout: Annotated[_Seconds, _SECONDS] = 10
    preemptions: Annotated[int, Meta(ge=0, le=100), "a whole number from 0 to 100"] = 2
    fail_fast: Annotated[bool, "true or false"] = False
    baseline: Annotated[_Text | None, "a path"] = None
    out: Annotated[_Text, "a path"] = "out"
    json: Annotated[_Text | None, "a path"] = None
    junit: Annotated[_Text | None, "a path"] = None
    html: Annotated[_Text | None, "a path"] = None
    scenarios: Annotated[_Text | None, "a path"] = None
    golden: Annotated[_Text | None, "a path"] = None

    @cached_property
    def spec(self) -> TargetSpec:
        return parse_command(self.command, Path()) if self.command else parse_target(self.target, Path())

    @property
    def reports(self) -> dict[str, Path]:
        """Where each report that was asked for goes."""
        return {kind: Path(path) for kind in REPORTS if (path := getattr(self, kind))}

    @property
    def checks(self) -> list[str]:
        """The checks that `only` and `skip` leave, in the order in which they run."""
        return [check for check in CHECKS if check in (self.only or CHECKS) and check not in self.skip]


def load_settings(given: dict[str, object], folder: Path | None = None) -> Settings:
    """Settle every option.

    `given` is keyed by field name, and None stands for an option that was not given. `folder` takes the
    place of the current folder: the search starts there, and the paths returned are relative to it.
    """
    chosen = _validated({key: value for key, value in given.items() if value is not None})
    stored = _from_pyproject(folder or Path.cwd())
    if "target" in chosen or "command" in chosen:
        stored.pop("target", None)
        stored.pop("command", None)
    stored["skip"] = [check for check in stored.get("skip", []) if check not in chosen.get("only", [])]
    settings = Settings(**stored | chosen)
    if len(set(map(os.path.abspath, settings.reports.values()))) < len(settings.reports):
        raise UsageError("Two of json, junit and html name the same file. Give each report its own.")
    return settings


def _from_pyproject(start: Path) -> dict[str, Any]:
    start = start.resolve()
    for levels_up, folder in enumerate((start, *start.parents)):
        file = folder / "pyproject.toml"
        if os.path.isfile(file):
            tools = load_file(file, parse_toml, "valid TOML").get("tool")
            try:
                options = _validated(_own_table(tools), word_joiner="-")
                return _rebased(options, folder, Path(*[os.pardir] * levels_up))
            except UsageError as error:
                raise UsageError(f"{file}: {error}") from error
    return {}


def _own_table(tools: object) -> dict[str, object]:
    if not isinstance(tools, dict):
        return {}
    if "budget_harness" in tools:
        raise UsageError("Rename [tool.budget_harness] to [tool.budget-harness].")
    table = tools.get("budget-harness", {})
    if not isinstance(table, dict):
        raise UsageError("tool.budget-harness must be a table. Start it with [tool.budget-harness].")
    return table


def _validated(options: dict[str, object], word_joiner: str = "_") -> dict[str, Any]:
    fields = {field.replace("_", word_joiner): field for field in Settings.__struct_fields__}
    valid: dict[str, Any] = {}
    for key, value in options.items():
        field = fields[_known("option", key, list(fields))]
        kind, names_checks = Settings.__annotations__[field], field in ("only", "skip")
        given = [value] if names_checks and isinstance(value, str) else value
        with suppress(msgspec.ValidationError):
            valid[field] = msgspec.convert(given, kind, strict=False)
        if valid.get(field) is None:  # msgspec takes the word "null" for None
            raise UsageError(f"{key.replace('_', '-')} must be {kind.__metadata__[-1]}, not {value!r}.")
        if names_checks:
            names = [name.strip().lower() for group in valid[field] for name in group.split(",")]
            valid[field] = [_known("check", name, CHECKS) for name in names]
    if "command" in valid and "target" in valid:
        raise UsageError("Both a target and a command are given. Keep one of them.")
    return valid


def _known(what: str, name: str, choices: Sequence[str]) -> str:
    if name in choices:
        return name
    raise UsageError(f"There is no {what} {name!r}. {suggestion(name.lower(), choices)}")


def _rebased(options: dict[str, Any], folder: Path, way_there: Path) -> dict[str, Any]:
    """Make what is relative to the file's folder relative to where the search started."""
    rebased = options | {key: str(way_there / options[key]) for key in _PATH_OPTIONS if key in options}
    target = options.get("target", "")
    if is_file_target(target):
        rebased["target"] = str(way_there / target)
    if "command" in options:
        words = parse_command(options["command"], folder).command
        rebased["command"] = shlex.join(words) if way_there.parts else options["command"]
    return rebased
