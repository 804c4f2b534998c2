PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# scripts/install-servers.sh puts programs here when Debian's packages are not to be had.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: check test verify lint zoo zoo-seeds zoo-replays soak examples bench servers

check: $(VENV)/.installed  ## the twelve scenarios against the reference ledger
	$(BIN)/budget-harness check

test: $(VENV)/.installed-dev servers
	$(BIN)/pytest -n auto --dist worksteal

verify: $(VENV)/.installed-dev servers  ## the reference ledger, and the zoo's faults and correct members
	for store in sqlite postgresql redis; do $(BIN)/budget-harness verify $$store || exit; done
	$(BIN)/python -m zoo --must-fail
	$(BIN)/python -m zoo --correct

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/mypy zoo/targets
	$(BIN)/mypy -m zoo.__main__

zoo: $(VENV)/.installed-dev servers  ## every target against every check
	bash scripts/install-servers.sh java
	$(BIN)/python -m zoo

zoo-seeds: $(VENV)/.installed-dev servers  ## each fault on 20 seeds
	$(BIN)/python -m zoo --must-fail --seeds 20

zoo-replays: $(VENV)/.installed-dev servers  ## each counterexample 100 times
	$(BIN)/python -m zoo --must-fail --replays 100

soak: $(VENV)/.installed  ## `check` 200 times, with every core busy
	$(BIN)/python scripts/soak.py

examples: servers  ## real libraries as targets
	PYTHON=$(PYTHON) sh examples/libraries/run.sh

bench: $(VENV)/.installed-dev .venv-peers/.installed servers
	$(BIN)/python -m benchmarks

servers:
	bash scripts/install-servers.sh

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q budget harness
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv-peers/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@
