# Each target sets up its own environment in .venv.
PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin
AT_LOWEST := tests/building/test_building.py tests/decontaminating tests/pools/test_formats.py tests/stored \
	tests/curriculum/test_state.py tests/verifiers/test_constraints.py

.PHONY: demo test test-verl test-wheel test-lowest lint bench

demo: .venv/has-local
	$(BIN)/passband demo

# Reordering would leave the files with few but slow tests to the end, and one core idle.
test: .venv/has-test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# verl pins other versions than TRL does, so it gets an environment of its own.
test-verl: .venv-verl/has-verl
	OMP_NUM_THREADS=1 .venv-verl/bin/python -m pytest tests/verl

# The core alone, from a wheel, outside the checkout.
test-wheel: | .venv-wheel/bin/pip
	rm -rf dist
	.venv-wheel/bin/pip wheel --quiet --no-deps --wheel-dir dist .
	.venv-wheel/bin/pip uninstall --quiet --yes passband
	.venv-wheel/bin/pip install --quiet dist/*.whl
	cd "$$(mktemp -d)" && "$(CURDIR)/.venv-wheel/bin/python" -P "$(CURDIR)/tests/installed.py"

# At the lowest versions that pyproject.toml allows. transformers lifts some of the core's, so it is tested apart.
test-lowest: | .venv-lowest/bin/pip .venv-lowest-local/bin/pip
	.venv-lowest/bin/pip install --quiet --editable . hypothesis pytest-timeout $$($(PYTHON) .ci/lowest.py core hub)
	OMP_NUM_THREADS=1 .venv-lowest/bin/pytest $(AT_LOWEST)
	.venv-lowest-local/bin/pip install --quiet "$(TORCH)" --editable . pytest-timeout $$($(PYTHON) .ci/lowest.py local)
	OMP_NUM_THREADS=1 .venv-lowest-local/bin/pytest tests/policies/local/test_engine.py tests/verifiers/test_rewards.py

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check src tests testbed benchmarks examples
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-test .venv/has-bench
	$(BIN)/python -m benchmarks $(DATA) $(ONLY)

# Debian's Python has pip but no ensurepip unless python3-venv is installed.
.PRECIOUS: %/bin/pip
%/bin/pip:
	$(PYTHON) -m venv $* || ($(PYTHON) -m venv --without-pip $* && $(PYTHON) -m pip --python $*/bin/python install pip)

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[$*]"
	touch $@

.venv-verl/has-verl: pyproject.toml tests/verl/requirements.txt | .venv-verl/bin/pip
	.venv-verl/bin/pip install --quiet "$(TORCH)" --editable . --requirement tests/verl/requirements.txt
	touch $@
