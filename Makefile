# Every target does its own set-up. It needs Rust 1.100 and Python 3.14, or later.
PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
export VIRTUAL_ENV := $(VENV)

.PHONY: build demo test validate lint manual

$(VENV)/made:
	$(PYTHON) -m venv $(VENV)
	touch $@

# Installs the package, with the extras that the target's name lists, into .venv as an editable release build.
$(VENV)/with-%: $(VENV)/made pyproject.toml Cargo.toml Cargo.lock $(shell find src -name '*.rs')
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@

build: $(VENV)/with-dev

demo: $(VENV)/with-plot
	$(VENV)/bin/python examples/equation_of_state.py

test: build
	cargo test --locked
	$(VENV)/bin/pytest

# The Python tests with every case of their costly grids, which takes over ten minutes.
validate: build
	$(VENV)/bin/pytest --whole

lint: build
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --all-targets --features python -- -D warnings
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy

manual: build
	$(VENV)/bin/mkdocs build
