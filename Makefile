PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo test lint install

demo: .venv/installed
	$(BIN)/geoatf demo $(ARGS)

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed-dev

.venv/ready:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	touch $@

.venv/installed: pyproject.toml .venv/ready
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml .venv/ready
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed
