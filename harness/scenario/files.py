"""Loads, checks and saves scenario files."""

import re
from pathlib import Path
from typing import Any

import msgspec

from harness.calls import BY_NAME, CALLS, Signature
from harness.documents import fold, load_file, parse_toml, require_format, to_record, write_file
from harness.errors import UsageError
from harness.scenario.format import FORMAT, MAX_PROCESSES, READER, Action, Scenario
from harness.scenario.schedule import KEEP_TRYING, TURN

MAX_CHOICES = 1_000_000
_CALL_AT_POINT = {"reserve": "reserve", "claim": "claim", "settle": "reconcile"}


def scenario_paths(folder: Path) -> dict[str, Path]:
    """The folder's scenario files by name, in order."""
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder. Name a folder of .toml scenario files.")
    paths: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() == ".toml" and not path.name.startswith(".") and path.stem != "pyproject":
            if path.stem in paths:
                raise UsageError(f"{path}: {paths[path.stem].name} has the same name. Rename one.")
            paths[path.stem] = path
    if not paths:
        raise UsageError(f"{folder}: holds no .toml scenario file. Add one, or name another folder.")
    return paths


def load_scenario(path: Path) -> Scenario:
    data = load_file(path, parse_toml, "valid TOML")
    if "format" not in map(fold, data):
        data["format"] = 1
    require_format(data.get("format", FORMAT), FORMAT, path)
    scenario = to_record(data, Scenario, str(path))
    if bool(scenario.actions) == bool(scenario.stress):
        raise UsageError(f"{path}: a scenario needs `steps`, or else a `stress` table. Give one of them.")
    if scenario.control and scenario.kind != "guard":
        raise UsageError(f'{path}: the control is a guard. Add kind = "guard".')
    if scenario.processes > MAX_PROCESSES:
        raise UsageError(f"{path}: needs more than {MAX_PROCESSES} processes, restarts included. Use fewer.")
    for number, action in enumerate(scenario.actions, 1):
        problems = (_group_problem(action), *(_call_problem(call, scenario) for call in action.calls))
        if problem := next(filter(None, problems), None):
            raise UsageError(f"{path}, steps #{number}: {problem}")
    return scenario


def save_scenario(scenario: Scenario, path: Path) -> None:
    import tomli_w

    text = tomli_w.dumps({"format": scenario.format, **_without_defaults(scenario)})
    write_file(path, text.encode(errors="backslashreplace"))


def _without_defaults(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_defaults(item) for item in value]
    if not isinstance(value, msgspec.Struct):
        return value
    return {
        field.encode_name: _without_defaults(item)
        for field in msgspec.structs.fields(value)
        if (item := getattr(value, field.name)) is not None and item != _default(field)
    }


def _default(field: msgspec.structs.FieldInfo) -> object:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def _group_problem(action: Action) -> str | None:
    if not action.together:
        return "`schedule` orders calls made `together`. Remove it." if action.schedule is not None else None
    if action != Action(together=action.together, schedule=action.schedule):
        return "`together` takes only a `schedule` beside it. Move the other keys into its calls."
    for call in action.together:
        if call.together or call.call in ("restart", "wipe") or call.crash:
            return "`together` holds plain calls. Make a restart, wipe, crash or group a step of its own."
    workers = {call.worker for call in action.together}
    choices = 0
    for turn in action.schedule or []:
        match = TURN.fullmatch(turn)
        if not match or match[1].removesuffix(KEEP_TRYING) not in workers:
            return f'{turn!r} is not a turn. Name one of the group\'s workers and a count, as in "A 3".'
        choices += int(match[2] or 1)
    if choices > MAX_CHOICES:
        return f"the schedule has more than {MAX_CHOICES:,} choices. Shorten it."
    return None


def _call_problem(action: Action, scenario: Scenario) -> str | None:
    call = action.call
    if call is None:
        return 'it has no `call`. Add one, such as call = "reserve".'
    if not re.fullmatch(r"[\w-]{1,32}", action.worker) or action.worker == READER:
        return f"{action.worker!r} cannot name a worker. Use a short word other than {READER!r}."
    if call in BY_NAME and call not in CALLS[scenario.kind]:
        kind = next(kind for kind in CALLS if call in CALLS[kind])
        return f'only a {kind} has `{call}`. Set kind = "{kind}" or use another call.'
    signature = BY_NAME.get(call, Signature())  # a restart or a wipe takes nothing
    if action.op and not signature.takes_op:
        return f"`{call}` takes no `op`. Remove it."
    if signature.takes_op and not action.op:
        return f'`{call}` needs an `op`. Add op = "a".'
    amounts = (action.amount is not None) + (action.bad_amount is not None)
    if amounts != signature.takes_amount:
        return f"`{call}` takes {'one' if signature.takes_amount else 'no'} `amount`. Mend that."
    if action.amount is not None and action.amount < (least := signature.least_amount or 0):
        return f"`{call}` needs an amount of {least} or more. To try a bad one, use `bad_amount`."
    texts = (action.op or None, action.tool, action.quote, action.evidence)
    if any(not 1 <= len(text) <= 128 or "\0" in text for text in texts if text is not None):
        return "op, tool, quote and evidence are 1 to 128 characters without NUL. Mend the one that is not."
    if action.crash and (needed := _CALL_AT_POINT[action.crash.partition("_")[0]]) != call:
        return f"`{call}` never reaches {action.crash}. Put that crash on a `{needed}`."
    if action.crash and scenario.kind != "ledger":
        return 'only a ledger has commit points. Use fault = { kind = "kill", at = 2 }.'
    if action.fault and (action.crash or call in ("restart", "wipe")):
        return "a `fault` cannot go with a crash, restart or wipe. Remove one."
    if action.hold and not scenario.control:
        return "only the control can be held after its read. Use a `schedule`."
    return None
