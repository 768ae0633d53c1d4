PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
MEDIAMTX := .tools/bin/mediamtx

.PHONY: demo test lint browser bench

demo: .venv/runtime
	$(BIN)/plumewatch demo

test: lint $(MEDIAMTX) browser
	$(BIN)/pytest

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/development $(MEDIAMTX)
	PYTHONPATH=tests $(BIN)/python benchmarks/cameras.py

browser: .venv/development
	command -v chromium >/dev/null || $(BIN)/playwright install chromium

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/development: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[train,dev]'
	touch $@ .venv/runtime

$(MEDIAMTX): tests/support/install_mediamtx.py | .venv/development
	$(BIN)/python $< .tools
	touch $@
