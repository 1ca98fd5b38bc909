PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST := $(VENV)-oldest
# uv installs several times faster than pip. `make UV=` does without it.
UV ?= $(shell command -v uv)
INSTALL := $(if $(UV),$(UV) pip install --python $(BIN)/python,$(BIN)/python -m pip install) --quiet

.PHONY: demo test oldest recipes lint docs bench conformance

demo: $(VENV)/.has-base
	$(BIN)/heldout demo

test: $(VENV)/.has-dev
	$(BIN)/pytest -q -n auto --dist worksteal

# The tests, with each dependency at its lower bound and the test tools current. It needs uv.
# The bounds are overrides, since some of the peers that the tests compare with ask for later versions.
oldest:
	uv venv --quiet --clear --python 3.11 $(OLDEST)
	uv pip compile --quiet --python $(OLDEST) --resolution lowest-direct --no-deps --no-strip-extras pyproject.toml \
		--extra dask --extra llm --extra paper --extra serve --output-file $(OLDEST)/bounds.txt
	uv pip install --quiet --python $(OLDEST) --overrides $(OLDEST)/bounds.txt --editable ".[dev]"
	$(OLDEST)/bin/pytest -q -n auto --dist worksteal

# The recipes of docs/frameworks.md. Their libraries may pin other versions of the LLM clients, so this comes last.
recipes: $(VENV)/.has-dev $(VENV)/.has-frameworks
	rm $^
	$(BIN)/pytest -q -n auto tests/serving/test_frameworks.py

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.has-dev
	$(BIN)/mkdocs build --strict

# make bench SUITES="crossval series" reruns only those.
# Two peers come without their dependencies, which would downgrade numpy and pandas.
bench: $(VENV)/.has-bench
	$(INSTALL) --no-deps capymoa TSB-AD
	$(BIN)/python -m benchmarks.run $(SUITES)

# Runs one scripted agent through real frameworks, each in its own environment. ARGS="adk --store" renews its fixtures.
conformance: $(VENV)/.has-base
	$(BIN)/python -m conformance $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-base: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@
