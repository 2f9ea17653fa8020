# pyinjector has no wheel for a later Python than .python-version names, and needs a compiler there.
PYTHON ?= $(firstword $(shell command -v python$(file < .python-version)) python3)
CASE ?= agent-terminate
BIN := .venv/bin
INSTALLED := .venv/installed
FLOORS := .venv/floors
FLOOR_TESTS := tests/test_heaps.py tests/history/test_diffs.py tests/environments/test_parsing.py \
	tests/environments/test_user_tools.py
# The tests start Python a thousand times, and each start would compile again without bytecode.
# They also wait on timers and servers, so one more worker than cores keeps the cores busy.
PYTEST = PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n $$(($$(nproc) + 1)) --dist loadgroup

# CASE is the name of a case under data/cases, or any target of the leakbook command.
TARGET = $(shell test -d "data/cases/$(CASE)" && echo data/cases/)$(CASE)
export LEAKBOOK_RUNS ?= $(CURDIR)/data/runs

.PHONY: install report lab test lint floors score bench constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet -c constraints.txt uv; }
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt -e ".[dev]"
	touch $@

report: $(INSTALLED)
	$(BIN)/leakbook report "$(TARGET)" $(addprefix --phase ,$(PHASE))

lab: $(INSTALLED)
	$(BIN)/leakbook lab "$(TARGET)"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(PYTEST) -m "not long"

# Every dependency at the oldest release that pyproject.toml allows.
floors: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(FLOORS)
	$(BIN)/uv pip install --quiet --python $(FLOORS) --resolution lowest-direct -e .
	$(BIN)/uv pip install --quiet --python $(FLOORS) -c constraints.txt hypothesis
	$(FLOORS)/bin/pytest -q -W ignore::pytest.PytestConfigWarning $(FLOOR_TESTS)
	LEAKBOOK_RUNS=$(FLOORS)/runs $(FLOORS)/bin/leakbook report "$(TARGET)" --steps 300 --out $(FLOORS)/report

score: $(INSTALLED)
	$(PYTEST) -m long
	$(BIN)/python benchmarks/score.py $(ONLY)
	$(BIN)/python benchmarks/simulate.py
	$(BIN)/python benchmarks/compose.py

bench: $(INSTALLED)
	$(BIN)/python benchmarks/bench.py $(ONLY)

constraints:
	$(BIN)/uv pip compile --quiet --upgrade --universal --extra dev --no-header --no-annotate pyproject.toml -o constraints.txt
