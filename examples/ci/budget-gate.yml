# Copy this file to .github/workflows/, then set HARNESS_SOURCE and TARGET.
name: Budget gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  # budget-harness is not on PyPI. Give a git URL with a commit, or a path such as ./vendor/budget-harness.
  HARNESS_SOURCE: git+https://example.com/YOUR-COPY/budget-harness.git@COMMIT
  TARGET: guard.py

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      # Add whatever your adapter imports.
      - name: Install
        run: pip install "$HARNESS_SOURCE"
      # Any status but 0 fails the job: a violation, a broken adapter, or a check that could not decide.
      - name: Verify
        run: budget-harness verify "$TARGET" --json out/report.json --junit out/junit.xml --html out/report.html
      - name: Keep the reports and counterexamples
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: budget-harness
          path: out/
