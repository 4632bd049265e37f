# Every target sets up what it needs, from Python 3.15+ alone, in .venv.
PYTHON ?= python3
PORT ?= 9092
ARGS ?=

BIN := .venv/bin
UV := $(BIN)/python -m uv
INSTALL := $(UV) pip install --quiet --python $(BIN)/python
LOCK := $(UV) pip compile --quiet --universal --python-version 3.15 --no-header --no-annotate
# Two more than the cores, since tests with a broker often wait.
IN_PARALLEL := --numprocesses=$(shell expr $$(getconf _NPROCESSORS_ONLN) + 2) --dist=loadfile --no-loadscope-reorder

# uv installs no bytecode, so with this set every process would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick kafka bench soak lint lock docs

demo: .venv/has-maxset
	$(BIN)/maxset demo $(ARGS)

test: .venv/has-dev
	$(BIN)/python -m pytest $(IN_PARALLEL) $(ARGS)

quick: .venv/has-dev
	MAXSET_DATA= $(BIN)/python -m pytest $(IN_PARALLEL) -m "not server and not heavy" \
		tests/engine tests/pipeline tests/topics tests/records tests/files $(ARGS)

kafka: .venv/has-maxset
	$(BIN)/python -m tests.support.kafka $(PORT)

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/has-dev
	$(BIN)/python -m tests.faults $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-maxset
	$(BIN)/python -m tests.support.settings_page

lock: .venv/has-uv
	$(LOCK) --upgrade --all-extras --group dev pyproject.toml --output-file requirements/dev.txt
	$(LOCK) --upgrade --group bench --constraint requirements/dev.txt --output-file requirements/bench.txt

.venv/has-uv: requirements/uv.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("maxset needs Python 3.15 or later: try make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

.venv/has-maxset: .venv/has-uv pyproject.toml requirements/dev.txt
	$(INSTALL) --constraint requirements/dev.txt --editable .
	@touch $@

.venv/has-dev: .venv/has-maxset
	$(INSTALL) --requirement requirements/dev.txt
	@touch $@

# Apart from the rest because pyfim needs a C compiler.
.venv/has-bench: .venv/has-dev requirements/bench.txt
	$(INSTALL) --requirement requirements/bench.txt
	@touch $@
