ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif

.PHONY: demo test lint

demo:
	$(PYTHON) scripts/environment.py
	"$(BIN)/featrace" demo

test: lint
	"$(BIN)/pytest" -n 2

lint:
	$(PYTHON) scripts/environment.py --dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache
