PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
QUICK_TESTS := tests/configs tests/models tests/envs/core tests/envs/test_playthroughs.py tests/test_public_names.py \
	$(addprefix tests/train/algorithms/test_,losses.py ppo.py soft_q.py fast_paths.py) tests/evaluate/test_evaluation.py

.PHONY: install demo lint test quick-test docs site bench gpu-check

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) '.[dev,cuda]'
	touch $@

demo: install
	$(BIN)/sparring demo

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint site
	$(PYTEST)

quick-test: lint
	$(PYTEST) $(QUICK_TESTS)

docs: .venv/.installed-dev
	$(BIN)/python -m docs.generate
	$(MAKE) site

site: .venv/.installed-dev
	rm -rf build/pages && mkdir -p build/pages
	cp -r README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs examples build/pages
	$(BIN)/mkdocs build
	@echo "The manual is in build/site/index.html. Its search needs a server: $(BIN)/mkdocs serve"

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

gpu-check: .venv/.installed-dev
	PYTHON=$(BIN)/python benchmarks/gpu-check.sh $(ARGS)
