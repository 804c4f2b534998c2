import sys

if not sys.flags.safe_path:
    del sys.path[0]  # or a budget.py in the current folder would take the place of the reference ledger

from harness.cli import main

main()
