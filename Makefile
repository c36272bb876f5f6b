PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

# Modules are compiled on first import, not on install, so Python has to keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint benchmark

run: $(VENV)/core-installed
	$(BIN)/garden-gym evaluate --rules v1

test: $(VENV)/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict garden_gym agents experiments

benchmark: $(VENV)/core-installed
	$(BIN)/garden-gym benchmark --rules v1
	$(BIN)/garden-gym benchmark
	$(BIN)/python tests/benchmarks/exactness.py
	$(BIN)/python tests/benchmarks/lookahead.py
	$(BIN)/python tests/benchmarks/regret_estimate.py
	$(BIN)/python tests/benchmarks/suite_cost.py
	$(BIN)/python tests/benchmarks/vector_scaling.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/core-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

# The tests pin torch; the package itself does not. Byte-compiling is slow, and few of these modules get imported.
$(VENV)/dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile torch==2.13.0 -e ".[dev]"
	touch $@
