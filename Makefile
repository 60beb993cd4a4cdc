PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install knowledge peers

demo: install
	$(BIN)/advisor recommend --env MountainCar

test: install
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Runs what the shipped knowledge base lacks. Delete knowledge_base/data first to regenerate it all.
knowledge: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[box2d,mujoco]"
	$(BIN)/python -m advisor.study.finding
	$(BIN)/advisor benchmark --out knowledge_base/data --seeds 4 --long-tasks 30
	$(BIN)/python docs/tables.py

peers: install
	$(BIN)/python benchmarks/speed.py

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
