"""The scenarios, the checks and saved counterexamples as pytest tests.

    from harness.testing import regressions, suite

    test_budget = suite("guard.py")
    test_mended = regressions("counterexamples", "guard.py")

Every test runs the command in a new process: a pytest worker has threads, so it must never fork a target.
"""

import os
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, NoReturn

import msgspec
import pytest

from harness.errors import UsageError
from harness.reports.baseline import Baseline
from harness.reports.wording import outcome
from harness.results import CheckResult, Report
from harness.scenario.bundled import SCENARIOS
from harness.scenario.files import scenario_paths
from harness.settings import REPORTS, Settings, load_settings

Case = Callable[[Path], None]  # runs one test, given a scratch folder

_GRACE_S = 30  # for the command to stop its workers and servers
_LONGEST_RUN_S = 3600  # beyond any time limit; the command bounds its own waits, so this is a backstop
_TARGET_OPTIONS = ("command", "call_timeout")
_SCENARIO_OPTIONS = (*_TARGET_OPTIONS, "scenarios", "golden")


def suite(target: str | Path | None = None, **options: object) -> Callable[..., None]:
    """A test for each scenario and each check. Assign it to a name that starts with `test_`.

    `options` are those of `verify`, such as `only=["race"]` or `time_limit=60`. Paths are relative to the
    calling file, and the nearest pyproject.toml supplies what is left out.
    """
    command = _Command(_calling_folder(), target, options)
    settings = command.settings
    if not settings.checks:
        raise UsageError("`only` and `skip` leave no check to run. Take a name out of `skip`.")
    cases: dict[str, Case] = {}
    if "scenarios" in settings.checks:
        folder = command.folder / (settings.scenarios or SCENARIOS)
        # A scenario that only the golden file lists has no test of its own: check-scenarios fails for it.
        cases |= {f"scenario-{name}": partial(_scenario, command, name) for name in scenario_paths(folder)}
    cases |= {f"check-{check}": partial(_check, command, check) for check in settings.checks}
    return _test_of(cases)


def regressions(
    folder: str | Path, target: str | Path | None = None, **options: object
) -> Callable[..., None]:
    """A test for each counterexample in a folder, which fails while its fault is there.

    Without a target or a `command`, each file is replayed against the target that it names.
    """
    if unfit := sorted(set(options) - set(_TARGET_OPTIONS)):
        raise UsageError(f"A replay has no option {unfit[0]!r}. Choose from {', '.join(_TARGET_OPTIONS)}.")
    command = _Command(_calling_folder(), target, options)
    files = scenario_paths(command.folder / folder)
    return _test_of({name: partial(_replay, command, file) for name, file in files.items()})


class _Ended(NamedTuple):
    status: int
    output: str

    def fail(self) -> NoReturn:
        pytest.fail(self.output.strip() or f"budget-harness ended with status {self.status}", pytrace=False)


class _Command:
    """budget-harness, as if typed in the test file's folder."""

    def __init__(self, folder: Path, target: str | Path | None, options: dict[str, object]) -> None:
        if unfit := [name for name in REPORTS if name in options]:
            raise UsageError(f"The tests would overwrite each other's {unfit[0]} report. Use pytest's own.")
        given = {"target": target, **options}
        given = {name: str(value) if isinstance(value, Path) else value for name, value in given.items()}
        self.folder = folder
        self.settings = load_settings(given, folder)
        self.given = {name for name, value in given.items() if value is not None}

    def flags(self, names: tuple[str, ...]) -> list[str]:
        """The target and those of the named options that the test file gave."""
        flags = [self.settings.target] if "target" in self.given else []
        for name in sorted(self.given.intersection(names)):
            flag, value = f"--{name.replace('_', '-')}", getattr(self.settings, name)
            if value is not False:
                flags.append(flag if value is True else f"{flag}={value}")
        return flags

    def run(self, *arguments: str) -> _Ended:
        with subprocess.Popen(
            # -P: a harness.py or budget.py in the folder must not take the place of ours.
            [sys.executable, "-P", "-m", "harness", *arguments],
            cwd=self.folder,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="backslashreplace",
        ) as process:
            try:
                output, _ = process.communicate(timeout=_LONGEST_RUN_S + (self.settings.time_limit or 0))
            finally:
                _stop(process)
        return _Ended(process.returncode, output)


def _stop(process: subprocess.Popen[str]) -> None:
    """If pytest gives up on a test, let the command clean up as it does after Ctrl-C."""
    process.send_signal(signal.SIGINT)  # does nothing if it has ended
    try:
        process.wait(_GRACE_S)
    finally:
        process.kill()


def _scenario(command: _Command, name: str, scratch: Path) -> None:
    ended = command.run("check", *command.flags(_SCENARIO_OPTIONS), f"--only={name}")
    if ended.status == 3 and "nothing applied" in ended.output:
        pytest.skip("the scenario does not apply to this target")
    if ended.status == 1 and command.settings.baseline:
        known = Baseline.load(command.folder / command.settings.baseline).failures
        if any((failure.check, failure.workload) == ("scenarios", name) for failure in known):
            pytest.xfail("known from the baseline")
    if ended.status != 0:
        ended.fail()


def _check(command: _Command, check: str, scratch: Path) -> None:
    ended, result = _verify(command, check, scratch)
    if result.verdict == "not_applicable":
        first, *others = command.settings.checks
        # Tests cannot see each other's results, so the first check's test answers for the whole suite.
        verdicts = (_verify(command, other, scratch)[1].verdict for other in others)
        if check == first and all(verdict == "not_applicable" for verdict in verdicts):
            pytest.fail(f"Nothing applied to this target. {check}: {outcome(result)}", pytrace=False)
        pytest.skip(outcome(result))
    if ended.status != 0:
        ended.fail()
    print(ended.output)  # pytest -rP shows what the pass covered, and what it left out
    if result.violations:
        pytest.xfail(outcome(result))


def _verify(command: _Command, check: str, scratch: Path) -> tuple[_Ended, CheckResult]:
    settings = command.settings
    passed_on = tuple(set(Settings.__struct_fields__) - {"target", "only", "skip", "out"})
    # pyproject.toml may ask for reports, which must not end up holding whichever check ran last.
    reports = {"json", *settings.reports}
    has_own_out = "out" in command.given or settings.out != Settings().out
    ended = command.run(
        "verify",
        *command.flags(passed_on),
        f"--only={check}",
        f"--out={os.path.abspath(command.folder / settings.out) if has_own_out else scratch}",
        *(f"--{name}={scratch / f'{check}.{name}'}" for name in reports),
    )
    file = scratch / f"{check}.json"
    if not file.exists():
        ended.fail()
    return ended, msgspec.json.decode(file.read_bytes(), type=Report).checks[check]


def _replay(command: _Command, file: Path, scratch: Path) -> None:
    ended = command.run("replay", str(file), *command.flags(_TARGET_OPTIONS))
    if ended.status != 0:
        ended.fail()


def _environment() -> dict[str, str]:
    """An adapter may import whatever its test could, such as the folders of pytest's `pythonpath`."""
    # pytest puts its folders before the standard library; the new interpreter finds the rest by itself.
    added = takewhile(lambda path: path != sysconfig.get_path("stdlib"), sys.path)
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, added))}


def _calling_folder() -> Path:
    """The folder of the file that called `suite` or `regressions`."""
    return Path(sys._getframe(2).f_globals["__file__"]).resolve().parent


def _test_of(cases: dict[str, Case]) -> Callable[..., None]:
    @pytest.mark.parametrize("case", list(cases))
    def test(case: str, tmp_path: Path) -> None:
        cases[case](tmp_path)

    return test
