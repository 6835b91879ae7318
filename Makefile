ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif

SCRIPTS := src/featrace/reporting/scripts
export DENO_NO_UPDATE_CHECK := 1

.PHONY: demo docs test lint pytest

demo:
	$(PYTHON) scripts/environment.py
	"$(BIN)/featrace" demo

docs:
	$(PYTHON) scripts/environment.py --dev
	"$(BIN)/mkdocs" build

# The linters use one core, so the tests run beside them.
test: docs
	$(MAKE) -j2 lint pytest

pytest:
	$(PYTHON) scripts/environment.py --dev
	"$(BIN)/pytest" -n 2

lint:
	$(PYTHON) scripts/environment.py --dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache
	"$(BIN)/deno" fmt --check $(SCRIPTS)
	"$(BIN)/deno" lint $(SCRIPTS)
	"$(BIN)/deno" check --config $(SCRIPTS)/deno.json $(SCRIPTS)/main.js $(SCRIPTS)/plots.js \
		$(SCRIPTS)/explore/main.js
