"""`python -m budget` is the `budget` command."""

import sys

from budget.cli import main

sys.exit(main())
