# pyinjector has no wheel for a later Python than .python-version names, and needs a compiler there.
PYTHON ?= $(firstword $(shell command -v python$(file < .python-version)) python3)
CASE ?= agent-terminate
BIN := .venv/bin
INSTALLED := .venv/installed
FLOORS := .venv/floors
FLOOR_TESTS := tests/test_heaps.py tests/history/test_diffs.py tests/environments/test_parsing.py \
	tests/environments/test_user_tools.py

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

# The tests start leakbook a thousand times, and PYTHONDONTWRITEBYTECODE would have each start compile it.
test: lint
	$(BIN)/python -m compileall -q harness
	$(BIN)/pytest -n auto --dist loadgroup

# Every dependency at the oldest release that pyproject.toml allows.
floors: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(FLOORS)
	$(BIN)/uv pip install --quiet --python $(FLOORS) --resolution lowest-direct -e .
	$(BIN)/uv pip install --quiet --python $(FLOORS) -c constraints.txt hypothesis
	$(FLOORS)/bin/pytest -q -W ignore::pytest.PytestConfigWarning $(FLOOR_TESTS)
	LEAKBOOK_RUNS=$(FLOORS)/runs $(FLOORS)/bin/leakbook report "$(TARGET)" --steps 300 --out $(FLOORS)/report

score: $(INSTALLED)
	$(BIN)/python benchmarks/score.py $(ONLY)
	$(BIN)/python benchmarks/simulate.py
	$(BIN)/python benchmarks/compose.py

bench: $(INSTALLED)
	$(BIN)/python benchmarks/bench.py $(ONLY)

constraints:
	$(BIN)/uv pip compile --quiet --upgrade --universal --extra dev --no-header --no-annotate pyproject.toml -o constraints.txt
