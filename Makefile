PYTHON ?= python3.15
BIN := .venv/bin

.PHONY: demo test lint install knowledge study peers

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
	$(BIN)/pip install --quiet --constraint constraints.txt pygame-ce shapely svgpath2mpl seaborn gym
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps --requirement knowledge_base/packages.txt
	$(BIN)/python -m advisor.study.finding
	$(BIN)/advisor benchmark --out knowledge_base/data --seeds 2 --leader-seeds 4 --long-tasks 30
	$(BIN)/python -m advisor.study.outside_runs
	$(BIN)/python -m advisor.study.outside_runs --mechanisms --seconds 3
	$(BIN)/python docs/tables.py
	$(BIN)/advisor study --out docs

# Runs what the study's records lack. Delete knowledge_base/experiments first to regenerate them all.
study: install
	$(BIN)/python -m advisor.study.experiments
	$(BIN)/advisor study --out docs

peers: install
	$(BIN)/python benchmarks/speed.py

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --no-compile --only-binary :all: --constraint constraints.txt --editable ".[dev]"
	touch $@
