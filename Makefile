PYTHON ?= python3
PLUMEWATCH_SHARED ?= ../shared
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
SERVERS := .tools/bin/mediamtx

.PHONY: demo test lint browser bench gpu

demo: .venv/runtime
	$(BIN)/plumewatch demo

test: lint $(SERVERS) browser
	$(BIN)/pytest

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/development $(SERVERS)
	PYTHONPATH=tests $(BIN)/python benchmarks/cameras.py

# Uses the active environment, which has the CUDA packages. CHECKPOINT is a file of the published model.
gpu: runs/paper/manifest.json
	plumewatch bench
	plumewatch bench --model runs/paper
	pytest -m gpu -rA tests/operators tests/export

runs/paper/manifest.json:
	mkdir -p runs
	$(if $(CHECKPOINT),,python $(PLUMEWATCH_SHARED)/reference/make_checkpoint.py runs/seeded.pth)
	plumewatch import "$(or $(CHECKPOINT),runs/seeded.pth)" --out runs/paper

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

$(SERVERS): tests/support/install_servers.py | .venv/development
	$(BIN)/python $< .tools
	touch $@
