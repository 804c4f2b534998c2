"""Where the twelve scenarios and their golden file are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
INSTALLED = (_PACKAGE / "bundled").is_dir()  # a wheel carries a copy; a checkout has the originals
_HOME = _PACKAGE / "bundled" if INSTALLED else _PACKAGE.parent
SCENARIOS = _HOME / "scenarios"
GOLDEN = _HOME / "results" / "results.json"
