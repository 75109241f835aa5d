PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo lint test bench gpu-check

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,cuda]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/sparring demo

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

gpu-check: $(INSTALLED)
	PYTHON=$(BIN)/python benchmarks/gpu-check.sh
