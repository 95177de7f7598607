# Each target first sets up .venv, and installs again when pyproject.toml has changed.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

demo: .venv/.installed
	$(BIN)/ekg-etl demo

# Compiled first, since hundreds of tests start the program and some machines keep no bytecode.
test: .venv/.installed-dev
	$(BIN)/python -m compileall -q ekg graph logging_ secrets
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --durations 15 -rs $(ARGS)

docs: .venv/.installed
	$(BIN)/python docs/reference.py

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.installed
