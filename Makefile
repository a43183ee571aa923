PYTHON ?= python3
BIN := .venv/bin
DEMO := .venv/demo
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e

.PHONY: plan scan test lint

plan: DEMO_OPTIONS := --budget 10%
plan scan: .venv/installed
ifdef REPO
	@$(BIN)/dormant $@ "$$REPO"
else
	@rm -rf $(DEMO) && $(BIN)/dormant demo $(DEMO) && $(BIN)/dormant $@ $(DEMO) $(DEMO_OPTIONS)
	@echo "That history is generated. For a real one, run: make $@ REPO=path/to/clone" >&2
endif

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --dist worksteal -rs

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Dormant into .venv" >&2
	@$(INSTALL) . >&2 && touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]' && touch $@ .venv/installed
