#!/bin/sh
# Verify the library adapters in an environment of their own, and compare the verdicts with verdicts.toml.
# Arguments go to `python -m zoo`: give "limits" to run only that library's adapters.
set -eu
cd "$(dirname "$0")/../.."

[ -x .venv-examples/bin/python ] || "${PYTHON:-python3}" -m venv .venv-examples
.venv-examples/bin/python -m pip install --quiet -e '.[redis]' -r examples/libraries/requirements.txt
exec .venv-examples/bin/python -m zoo --members examples/libraries/verdicts.toml "$@"
