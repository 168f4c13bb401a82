# Ray and onnxruntime have no build for Python 3.15 yet.
PYTHON ?= $(firstword $(foreach minor,14 13 12,$(shell command -v python3.$(minor))) python3)
RUN ?= runs/first
CLUSTER ?= deploy/own-machines.yaml
# `cluster-submit` uploads this folder, and runs `navol train $(ARGS)` in it.
FILES ?= configs
ARGS ?= --config cluster.yaml
PYTHON_312 ?= $(firstword $(wildcard $(HOME)/.pyenv/versions/3.12*/bin/python) python3.12)
PYTHON_310 ?= $(firstword $(wildcard $(HOME)/.pyenv/versions/3.10*/bin/python) python3.10)
ROBOT_PYTHONS ?= $(PYTHON_310) $(PYTHON_312) $(PYTHON)
# The third-party scenes, which benchmarks use if they are there.
SCENES ?= $(wildcard $(or $(NAVOL_TEST_DATA),../shared/data)/scenes)
BUILDING ?= $(wildcard $(SCENES)/hospital)
# Another interpreter is used as it is, with nothing installed into it.
GPU_PYTHON ?= $(BIN)/python
BIN := .venv/bin
FOLDERS := actors evaluation learner mapping planner policy replay robot runtime scenes services sim
KERNELS := $(shell grep -rl --include='*.py' '^@kernel' navol $(FOLDERS))

.PHONY: train pretrained ablations bench wheel test test-install test-robot bench-robot test-isaac test-gpu test-cluster check format proto setup cluster-up cluster-dashboard cluster-submit cluster-down

train: setup  ## Train for ten minutes, evaluate, and write the report
	$(BIN)/navol train --out $(RUN) --minutes 10
	$(BIN)/navol evaluate $(RUN) --out $(RUN)/evaluation
	@echo "The policy is $$(ls $(RUN)/checkpoints/*.safetensors | tail -1), and its report is $(RUN)/evaluation/report.html"

pretrained: setup  ## The run that the shipped policy is from: 100 minutes. It leaves the package as it is
	$(BIN)/navol train --out runs/pretrained --config configs/pretrained.yaml
	$(BIN)/navol export runs/pretrained --out runs/pretrained/exported.safetensors

ablations: setup  ## Test the papers' claims: hours on two cores, and it resumes
	$(if $(BUILDING),BUILDING=$(abspath $(BUILDING))) $(BIN)/python benchmarks/ablations/run.py

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-isaac: .venv-isaac/installed .venv-isaac/kernels  ## On the real Isaac Lab, with or without a GPU
	.venv-isaac/bin/pytest tests/sim tests/isaac tests/gpu/test_planner.py

wheel: setup
	rm -rf dist build/lib
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

test-install: wheel  ## From the wheel and from git's last commit, in clean environments. ONLY=wheel takes one
	$(BIN)/pytest tests/deploy/installed.py $(if $(ONLY),-k $(ONLY))

test-robot: setup  ## navol-robot in a clean environment for each of ROBOT_PYTHONS
	ROBOT_PYTHONS="$(ROBOT_PYTHONS)" $(BIN)/pytest tests/deploy/robot.py

bench-robot: setup  ## A decision in navol-robot and in navol, beside the first release
	rm -rf build/robot build/release && mkdir -p build/release
	for python in $(ROBOT_PYTHONS); do \
		venv=build/robot/$$($$python -c 'import sysconfig; print(sysconfig.get_python_version())'); \
		$$python -m venv $$venv && $$venv/bin/pip install --quiet ./deploy/robot || exit; \
	done
	git archive 9f58576 | tar -x -C build/release && $(MAKE) -C build/release build/typing/navol
	$(BIN)/python benchmarks/robot/run.py "navol 0.1.0=env PYTHONPATH=build/release/build/typing $(BIN)/python" \
		"navol=$(BIN)/python" $$(cd build/robot && for v in *; do echo "navol-robot,$$v=build/robot/$$v/bin/python"; done)

bench: setup  ## A quarter of an hour, on a machine that does nothing else. ONLY names some of its parts
	$(BIN)/python benchmarks/speed/run.py $(if $(SCENES),--scenes $(SCENES)) $(if $(ONLY),--only $(ONLY))

test-gpu: build/typing/navol $(if $(filter $(BIN)/python,$(GPU_PYTHON)),setup)  ## Check and time the CUDA paths
	$(GPU_PYTHON) -c 'import torch, sys; torch.cuda.is_available() or sys.exit("test-gpu needs a GPU that torch can use")'
	PYTHONPATH=build/typing $(GPU_PYTHON) -P -m pytest tests/gpu
	PYTHONPATH=build/typing $(GPU_PYTHON) benchmarks/gpu.py

test-cluster: setup  ## As root: `ray up` and jobs on two hosts in network namespaces
	unshare --net --pid --fork --mount-proc --kill-child $(BIN)/pytest -s tests/deploy/two_hosts.py

cluster-up: setup
	$(BIN)/ray up --yes --no-config-cache $(CLUSTER)

cluster-dashboard: setup  ## Forward the head's dashboard to localhost:8265, until stopped
	$(BIN)/ray dashboard $(CLUSTER)

cluster-submit: setup  ## Through that tunnel. The run folder is in the head's home, so the same command resumes
	$(BIN)/ray job submit --address http://127.0.0.1:8265 --working-dir $(FILES) --no-wait -- \
		navol train --out '~/$(RUN)' --address auto $(ARGS)

cluster-down: setup
	$(BIN)/ray down --yes $(CLUSTER)

check: setup build/typing/navol  ## Lint everything, and check the types of the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/typing && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p navol

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

proto: setup
	$(BIN)/python -m grpc_tools.protoc -Inavol/services/rpc=services/rpc \
		--descriptor_set_out=runtime/remote/policy.binpb navol/services/rpc/policy.proto

setup: .venv/installed .venv/kernels

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv-isaac/installed: pyproject.toml constraints-isaac.txt
	$(PYTHON_312) -m venv .venv-isaac
	.venv-isaac/bin/pip install --quiet --only-binary :all: --no-compile --constraint constraints-isaac.txt \
		--editable '.[isaac]' hypothesis pytest
	touch $@

# Numba notices a change in a kernel's own file, but not in that of a kernel which it calls.
.venv/kernels .venv-isaac/kernels: %/kernels: $(KERNELS) | %/installed
	find navol $(FOLDERS) -name '*.nb[ic]' -delete
	touch $@

# The package as it is installed, for mypy and editors.
build/typing/navol: navol Makefile
	@rm -rf $@ && mkdir -p $@
	@ln -s $(addprefix $(CURDIR)/,$(wildcard navol/*.py) navol/py.typed $(FOLDERS)) $@
