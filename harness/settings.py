"""A run's options: the command line, laid over `[tool.budget-harness]` of the nearest pyproject.toml."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from harness.documents import load_file, parse_toml, suggestion
from harness.errors import UsageError
from harness.results import CHECKS
from harness.targets.spec import is_file_target, parse_command

PATH_OPTIONS = ("baseline", "out", "json", "junit", "html", "scenarios", "golden")


class Settings(msgspec.Struct):
    target: str = "sqlite"
    command: str | None = None  # if set, it is the target
    only: list[str] = []  # empty for every check
    skip: list[str] = []
    workload: str | None = None
    seed: int = 0
    jobs: int | None = None
    time_limit: float | None = None  # seconds
    call_timeout: float = 10  # seconds
    preemptions: int = 2
    fail_fast: bool = False
    baseline: str | None = None
    out: str = "out"
    json: str | None = None
    junit: str | None = None
    html: str | None = None
    scenarios: str | None = None
    golden: str | None = None

    @property
    def checks(self) -> list[str]:
        """The checks that `only` and `skip` leave, in the order in which they run."""
        return [check for check in CHECKS if check in (self.only or CHECKS) and check not in self.skip]


_Text = Annotated[str, Meta(pattern=r"\A[^\x00]+\Z")]
_CHECK_NAMES = (list[str] | str, "a list of check names")
_SECONDS = (Annotated[float, Meta(gt=0, le=1_000_000)], "a number of seconds above 0, at most 1000000")

# Each option's type, and the words for it in an error.
_VALID: dict[str, tuple[Any, str]] = {
    "target": (_Text, "sqlite, postgresql, redis, FILE.py[:Class] or module:Class"),
    "command": (_Text, "a program and its arguments, in one string"),
    "only": _CHECK_NAMES,
    "skip": _CHECK_NAMES,
    "workload": (_Text, "the name of a workload"),
    "seed": (Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)], "a whole number that fits 64 bits"),
    "jobs": (Annotated[int, Meta(ge=1, le=1024)], "a whole number from 1 to 1024"),
    "time_limit": _SECONDS,
    "call_timeout": _SECONDS,
    "preemptions": (Annotated[int, Meta(ge=0, le=100)], "a whole number from 0 to 100"),
    "fail_fast": (bool, "true or false"),
    **dict.fromkeys(PATH_OPTIONS, (_Text, "a path")),
}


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
    reports = [os.path.abspath(path) for path in (settings.json, settings.junit, settings.html) if path]
    if len(set(reports)) < len(reports):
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
    fields = {field.replace("_", word_joiner): field for field in _VALID}
    valid: dict[str, Any] = {}
    for key, value in options.items():
        field = fields[_known("option", key, list(fields))]
        kind, wanted = _VALID[field]
        try:
            valid[field] = msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError:
            raise UsageError(f"{key.replace('_', '-')} must be {wanted}, not {value!r}.") from None
        if field in ("only", "skip"):
            valid[field] = _check_names(valid[field])
    if "command" in valid and "target" in valid:
        raise UsageError("Both a target and a command are given. Keep one of them.")
    return valid


def _check_names(names: list[str] | str) -> list[str]:
    groups = [names] if isinstance(names, str) else names
    return [_known("check", name.strip().lower(), CHECKS) for group in groups for name in group.split(",")]


def _known(what: str, name: str, choices: Sequence[str]) -> str:
    if name in choices:
        return name
    raise UsageError(f"There is no {what} {name!r}. {suggestion(name.lower(), choices)}")


def _rebased(options: dict[str, Any], folder: Path, way_there: Path) -> dict[str, Any]:
    """Make what is relative to the file's folder relative to where the search started."""
    rebased = options | {key: str(way_there / options[key]) for key in PATH_OPTIONS if key in options}
    target = options.get("target", "")
    if is_file_target(target):
        rebased["target"] = str(way_there / target)
    if "command" in options:
        words = parse_command(options["command"], folder).command
        rebased["command"] = shlex.join(words) if way_there.parts else options["command"]
    return rebased
