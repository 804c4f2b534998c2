"""Decides whether a history can be explained and, if not, names the violation. See docs/judge.md."""

from harness.judge.verdict import judge

__all__ = ["judge"]
