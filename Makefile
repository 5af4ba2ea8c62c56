# Every target needs only Python 3.11+ and make. CONTRIBUTING.md describes them.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
WEB := $(shell find web -type f -not -path '*/node_modules/*' -not -path '*/test-results/*' -not -name '*.d.ts')
NODE = $$($(BIN)/python -c 'from swipewatch.embedded.programs import *; print(programs(NODE))')
SCHEMA := $(BIN)/python -c 'from swipewatch.schema.roots import schema; print(schema)'

.PHONY: demo install test lint web-test schema chaos loadtest benchmark wheel lock

demo: install
	$(BIN)/swipewatch demo $(ARGS)

# Where Python may not write bytecode itself, each command would take over twice as long to start without it.
install: $(INSTALLED)
	@$(BIN)/python -m compileall -q swipewatch

test: install
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

lint: install
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(SCHEMA) | diff -u schema.graphql - || { echo 'schema.graphql is out of date: run `make schema`'; false; }

web-test: install
	PATH="$(NODE):$$PATH" && npm ci --no-audit --no-fund --prefix tests/server/npm \
		&& cd web && npm ci --no-audit --no-fund && npm run check && npm run e2e

schema: install
	$(SCHEMA) > schema.graphql

chaos: install
	$(BIN)/python -m tests.chaos $(ARGS)

loadtest: install
	$(BIN)/python -m loadtest.load $(ARGS)

benchmark: install
	$(BIN)/python -m loadtest.benchmark $(ARGS)

wheel: install
	$(BIN)/uv build --wheel

# The lock holds names and versions alone, so it serves any package index.
lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dev pyproject.toml --output-file requirements.lock $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Swipewatch needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv

# Installing the package builds web/ too: see hatch_build.py.
$(INSTALLED): pyproject.toml requirements.lock hatch_build.py $(WEB) | $(BIN)/uv
	$(BIN)/uv pip install --python $(BIN)/python --constraints requirements.lock \
		--group dev --editable . --reinstall-package swipewatch --compile-bytecode
	touch $@
