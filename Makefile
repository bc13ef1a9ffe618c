# Each target sets up its own environment in .venv.
PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/has-local
	$(BIN)/passband demo

test: .venv/has-test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check src tests benchmarks
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-test .venv/has-bench
	$(BIN)/python -m benchmarks $(DATA)

# Debian's Python has pip but no ensurepip unless python3-venv is installed.
$(BIN)/pip:
	$(PYTHON) -m venv .venv || ($(PYTHON) -m venv --without-pip .venv && $(PYTHON) -m pip --python $(BIN)/python install pip)

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[$*]"
	touch $@
