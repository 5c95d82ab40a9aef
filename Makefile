PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint pins

setup: .venv/installed

.venv/installed: pyproject.toml deploy/pins.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint deploy/pins.txt --editable '.[test]'
	touch $@

demo: setup
	$(BIN)/imputesweep demo

# The tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE, each would compile the package anew.
test: setup
	$(BIN)/python -m compileall -q orchestrator experiments storage
	$(BIN)/pytest --numprocesses=3 --dist=worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

# Needs uv. The pins hold for every Python from 3.11 on.
pins:
	uv pip compile --quiet --universal --python-version 3.11 --extra test --extra alpha --no-header --no-annotate \
		--output-file deploy/pins.txt pyproject.toml
