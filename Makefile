PYTHON ?= python3
PLUMEWATCH_SHARED ?= ../shared
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
BENCHMARK := PYTHONPATH=tests $(BIN)/python benchmarks
QUICK_TESTS := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -m "not long" --dist worksteal
# Live tests run in real time. They mostly wait, but must not share the processor with tests that compute.
BUSY_AT_ONCE ?= 2
LIVE_AT_ONCE ?= 4
SERVERS := .tools/bin/mediamtx

.PHONY: demo test test-long kills soak lint browser bench gpu

demo: .venv/runtime
	$(BIN)/plumewatch demo

test: lint $(SERVERS) browser
	$(QUICK_TESTS) --numprocesses $(BUSY_AT_ONCE) --ignore tests/live
	$(QUICK_TESTS) --numprocesses $(LIVE_AT_ONCE) tests/live

test-long: .venv/development $(SERVERS)
	$(BIN)/pytest -m long

kills: .venv/development $(SERVERS)
	$(BENCHMARK)/kill_service.py
	$(BENCHMARK)/kill_cluster.py

soak: .venv/development $(SERVERS)
	$(BENCHMARK)/soak.py

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/development $(SERVERS)
	$(BENCHMARK)/cameras.py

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
	$(BIN)/python -m compileall -q service models export
	touch $@ .venv/runtime

$(SERVERS): tests/support/install_servers.py | .venv/development
	$(BIN)/python $< .tools
	touch $@
