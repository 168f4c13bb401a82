PYTHON ?= python3
RUN ?= runs/first
BIN := .venv/bin
FOLDERS := actors evaluation learner planner policy replay robot scenes services sim
KERNELS := $(shell grep -rl --include='*.py' '^@kernel' navol $(FOLDERS))

.PHONY: train test check format proto setup

train: setup  ## Train for ten minutes, and evaluate
	$(BIN)/navol train --out $(RUN) --minutes 10
	$(BIN)/navol evaluate $(RUN) --out $(RUN)/evaluation
	@echo "The policy is $$(ls $(RUN)/checkpoints/*.safetensors | tail -1), and its scores are in $(RUN)/evaluation"

test: setup
	$(BIN)/pytest

check: setup build/typing/navol  ## Lint everything, and check the types of the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/typing && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p navol

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

proto: setup
	$(BIN)/python -m grpc_tools.protoc -Inavol/services/rpc=services/rpc \
		--descriptor_set_out=services/rpc/policy.binpb navol/services/rpc/policy.proto

setup: .venv/installed .venv/kernels

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Numba notices a change in a kernel's own file, but not in that of a kernel which it calls.
.venv/kernels: $(KERNELS) | .venv/installed
	find navol $(FOLDERS) -name '*.nb[ic]' -delete
	touch $@

# The package as it is installed, for mypy and editors.
build/typing/navol: navol Makefile
	rm -rf $@ && mkdir -p $@
	ln -s $(addprefix $(CURDIR)/,$(wildcard navol/*.py) navol/py.typed $(FOLDERS)) $@
