PYTHON ?= python3
# Looked up before .venv/bin is on the PATH, since .venv may have the wrong Python.
BASE_PYTHON := $(or $(shell command -v $(PYTHON)),$(PYTHON))
EXTRAS ?= dev
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/installed-$(EXTRAS)

export PATH := $(BIN):$(PATH)
export RAVDESS DEMOS CORPORA

.PHONY: run demo papers general ui test test-team lint bench install

run: install
	"$(BIN)/affetto" run --or-demo --promote whisper

demo: install
	"$(BIN)/affetto" demo

papers: install
	"$(BIN)/affetto" papers $(if $(DEMOS),--demos "$$DEMOS") $(if $(FULL),--full)

general: install
	"$(BIN)/affetto" general --ship src/affetto/heads

ui: install
	"$(BIN)/affetto" ui

test: install
	OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-team:
	$(MAKE) install EXTRAS=team,ray,dev
	"$(BIN)/pytest" -m team

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

bench: install
	test -d "$$RAVDESS" || { echo "Give a folder of RAVDESS: make bench RAVDESS=path"; exit 1; }
	"$(BIN)/python" benchmarks/peers.py "$$RAVDESS"
	"$(BIN)/python" benchmarks/release.py "$$RAVDESS"
	"$(BIN)/python" benchmarks/encoder.py "$$RAVDESS"
	"$(BIN)/python" benchmarks/pipeline.py "$$RAVDESS"
	"$(BIN)/python" benchmarks/scale.py
	"$(BIN)/python" benchmarks/interface.py
	"$(BIN)/python" benchmarks/busy.py "$$RAVDESS"
	"$(BIN)/python" benchmarks/epochs.py "$$RAVDESS"
	"$(BIN)/python" benchmarks/serving.py --model workspaces/bench/usual/models/whisper "$$RAVDESS"
	"$(BIN)/python" benchmarks/recordings.py "$$RAVDESS"
	"$(BIN)/python" benchmarks/weka.py speed workspaces/bench/usual --limit 150

install: $(INSTALLED)

# It is missing, or newer than the install, where the Python that it links to has changed.
.venv/bin/python: ;

$(INSTALLED): pyproject.toml constraints.txt .venv/bin/python
	@"$(BASE_PYTHON)" packaging/make_venv.py
	@echo "Installing into .venv. The first time, this takes some minutes."
	"$(BIN)/python" -m pip install --quiet --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@
