"""The target that a command's settings name."""

from pathlib import Path

from harness.settings import Settings
from harness.targets.spec import TargetSpec, parse_command, parse_target


def target_of(settings: Settings) -> TargetSpec:
    return (
        parse_command(settings.command, Path()) if settings.command else parse_target(settings.target, Path())
    )
