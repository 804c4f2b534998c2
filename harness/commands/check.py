"""`check`: run the scenarios and compare them with the golden file."""

from functools import partial
from pathlib import Path

from harness.checks.stories import run_story
from harness.checks.suite import Suite
from harness.documents import choose, fold, require_writable
from harness.errors import Inconclusive, UsageError
from harness.reports.text import say
from harness.reports.verdict import EXIT_STATUS, gravest
from harness.results import Verdict
from harness.running.jobs import Jobs
from harness.running.runner import Runner
from harness.scenario import bundled
from harness.scenario.format import Result, Scenario
from harness.scenario.golden import save_golden
from harness.settings import Settings

_WORTH_MORE_JOBS = 30  # scenarios; with fewer, starting another job costs more than it saves


def check(settings: Settings, only: list[str], output: Path | None, *, update: bool) -> int:
    spec = settings.spec
    suite = Suite.load(settings)
    names = {fold(name): name for name in suite.scenarios}
    chosen = {names[choose(name, names, "scenario", "--only")] for name in only} or set(suite.scenarios)
    _guard_golden(suite.golden_path, output, update=update)
    golden, unpaired = ({}, {}) if update and not only else suite.expectations()
    job_count = settings.jobs or (1 if len(chosen) < _WORTH_MORE_JOBS else None)
    with Jobs(spec, job_count, settings.call_timeout) as jobs:
        traits = jobs.traits()
        applicable = suite.applicable(traits)
        scenarios = {name: scenario for name, scenario in applicable.items() if name in chosen}
        if not scenarios:
            raise Inconclusive(
                f"nothing applied: no scenario is written for this {traits.kind}. Use `verify`."
            )
        seen: dict[str, Result] = {}
        verdicts: list[Verdict] = []
        results = jobs.map(
            partial(_observe, scenario, None if update else golden.get(name))
            for name, scenario in scenarios.items()
        )
        for name, (verdict, result, problems, hung) in zip(scenarios, results, strict=True):
            if result:
                seen[name] = result
            if update or name in golden or not result:
                verdicts.append(verdict)
                for line in [f"{verdict.upper()}  {name}: {why}" for why in problems] or [f"ok    {name}"]:
                    say(line)
            if hung:  # the rest would each take a whole timeout
                break
    for name in sorted(chosen - set(applicable)):
        say(f"n/a   {name}: this {traits.kind} lacks a call that it makes")
    if output:
        save_golden(seen, output)
    if not update:
        for name, why in unpaired.items():
            if not only or name in chosen or not golden:
                say(f"FAIL  {name}: {why}")
                verdicts.append("fail")
    status = EXIT_STATUS[gravest(verdicts)]
    if update and status == 0:
        _update(suite, seen)
    elif update:
        say("The golden file is unchanged, since not every scenario ran cleanly.")
    else:
        say(f"{verdicts.count('pass')} of {len(scenarios)} scenarios match the golden file.")
    return status


def _observe(
    scenario: Scenario, expected: Result | None, runner: Runner
) -> tuple[Verdict, Result | None, list[str], bool]:
    """The verdict; what the scenario gave, if that is known; why it did not pass; and whether a call hung."""
    assert runner.store  # without its server no scenario can run, so that error ends the command
    try:
        run, result, problems, violation = run_story(runner, scenario, expected)
    except Inconclusive as error:
        return "inconclusive", None, [str(error)], False
    problems = problems if expected else result.errors or []
    if violation and not problems:
        problems = [f"{violation.kind}. {violation.message}"]
    return "fail" if problems else "pass", result, problems, run.timed_out


def _guard_golden(golden: Path, output: Path | None, *, update: bool) -> None:
    if update and bundled.INSTALLED and golden.resolve() == bundled.GOLDEN:
        raise UsageError(
            "--update never rewrites the installed golden file. Name your own with --golden FILE."
        )
    if output:
        require_writable(output)
    if output and output.resolve() in (golden.resolve(), bundled.GOLDEN):
        raise UsageError(f"--output would overwrite the golden file {golden}. Use --update, or another path.")


def _update(suite: Suite, seen: dict[str, Result]) -> None:
    """Entries of scenarios that did not run are kept."""
    entries = seen if len(seen) == len(suite.scenarios) else suite.expectations()[0] | seen
    save_golden({name: entries[name] for name in suite.scenarios if name in entries}, suite.golden_path)
    say(f"Wrote {suite.golden_path}.")
