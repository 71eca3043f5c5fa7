# PYTHON creates VENV if it does not exist. For a second interpreter, set both:
#   make test PYTHON=python3.15 VENV=.venv-3.15
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint benchmark installs update-constraints

demo: $(VENV)/.all
	$(BIN)/daskclust demo

test: $(VENV)/.test lint
	$(BIN)/daskclust warm
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.benchmark
	$(BIN)/python -m benchmarks.jobs

# Clean installs, and the tests on each supported Python and at the lowest allowed versions.
installs: $(VENV)/.test
	$(BIN)/python -m tests.installs

# Pin the latest versions that resolve together, for every platform and supported Python.
# The resolver runs in an environment of its own, so VENV may be broken or absent.
update-constraints:
	$(PYTHON) -m venv --clear .venv-resolver
	.venv-resolver/bin/python -m pip install --quiet uv
	.venv-resolver/bin/python -m uv pip compile pyproject.toml --all-extras --group build \
		--universal --python-version 3.14 --only-binary :all: --upgrade --quiet \
		--no-annotate --custom-compile-command 'make $@' --output-file constraints.txt
	rm -r .venv-resolver

# The environment with one extra of pyproject.toml. pip is installed first, because the one that
# Python bundles may not have --build-constraint.
$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) pip
	$(PIP_INSTALL) --build-constraint constraints.txt --editable '.[$*]'
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo 'Set PYTHON to Python 3.14 or later, not $(PYTHON).' >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
