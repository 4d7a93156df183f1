# Every target installs what it needs first. `make help` lists them.

JOBS ?= $(shell nproc)
PYTHON := .venv/bin/python
CONFIGURE := cmake --preset release --log-level=WARNING -DSAMEBITS_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(PYTHON)"
BUILD := cmake --build --preset release -j $(JOBS)
PYTEST := $(PYTHON) -m pytest -q --numprocesses=$(JOBS) --dist=loadfile --no-loadscope-reorder
# With release (GCC at -O3) and tsan (Clang at -O3), the self-test runs under both compilers at both levels.
FULL_PRESETS := asan tsan gcc-O0 clang-O0 aarch64-gcc conda-gcc
CXX_FILES = $(shell find src python examples benchmarks tests -name '*.cpp' -o -name '*.h' -o -name '*.cuh')

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help build demo demo-native test test-full test-sweeps test-libraries test-architectures test-ports test-ports-frameworks test-aarch64 test-cuda gpu-bundle test-exhaustive wheel bench bench-docs generate lint format clean build-tests

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the library, the C++ example and the Python module, which .venv/bin/python then imports
	@scripts/setup.sh
	$(CONFIGURE) -DSAMEBITS_TESTS=OFF >/dev/null
	$(BUILD)

demo: build ## Show an ordinary script's several digests under plain PyTorch, and its one under `samebits run`
	@scripts/setup.sh torch
	$(PYTHON) scripts/demo_pytorch.py

demo-native: build ## Train on Fashion-MNIST with `import samebits` under several thread counts, instruction sets and modes, and compare the digests
	$(PYTHON) scripts/demo.py build/release

build-tests:
	@scripts/setup.sh test
	$(CONFIGURE) -DSAMEBITS_TESTS=ON >/dev/null
	$(BUILD)

test: build-tests ## Run the C++ and Python tests
	ctest --preset release -j $(JOBS)
	$(PYTEST)

test-full: test ## Also run the slow tests, the sanitizers, and the self-test with old and new compilers and on AArch64
	@scripts/setup.sh wheel cross conda older keras
	$(PYTEST) -m slow
	$(MAKE) --no-print-directory $(FULL_PRESETS:%=test-preset-%)

test-sweeps: build-tests ## Run the long sweeps that test-full only samples, such as PyTorch's OpInfo suite and the accuracy of every op
	@scripts/setup.sh wheel
	$(PYTEST) -m sweep

test-libraries: build-tests ## Run the tutorial, and libraries such as Hugging Face's, under `samebits run`
	@scripts/setup.sh test libraries
	.venv/libraries/bin/python -m pytest -q -m libraries

test-architectures: build ## Train tiny transformers and timm models for a step under `samebits run`, or only ARCHITECTURES="timm/* */llama"
	@scripts/setup.sh test libraries
	set -f; .venv/libraries/bin/python tests/python/architectures/sweep.py $(ARCHITECTURES)

test-ports: build ## Score the debugger on ports of four models with slips in them, or only PORTS="gpt2/* */correct"
	@scripts/setup.sh test libraries
	set -f; .venv/libraries/bin/python tests/python/ports/sweep.py $(PORTS)

test-ports-frameworks: build ## The same for a small model that is ported between PyTorch, Keras and samebits
	@scripts/setup.sh test keras
	set -f; $(PYTHON) tests/python/ports/sweep.py --slips tests/python/ports/framework_slips.py $(PORTS)

test-aarch64: build-tests ## Build the AArch64 wheel, and check under qemu-user that PyTorch scripts end in this machine's digests
	@scripts/setup.sh test libraries cross
	scripts/test_aarch64.sh

test-cuda: build-tests ## Check the CUDA back end without a GPU, with every dtype and layout, and then on a GPU if there is one
	ctest --preset release -j $(JOBS) -R cuda
	$(PYTEST) --dist=loadgroup -m '' tests/python/test_cuda_*.py
	@echo "The checks without a GPU ran and passed: NVRTC for sm_80 and sm_90, the PTX, and the stand-in."
	@$(PYTHON) scripts/check_gpu.py --if-present

gpu-bundle: ## Write dist/gpu-check, which runs the checks on a GPU's machine that has WHEEL_PYTHON's version, with no installs
	@scripts/setup.sh wheel
	rm -rf build/gpu-wheel dist/gpu-check
	scripts/wheel.sh build/gpu-wheel $(WHEEL_PYTHON)
	scripts/gpu_bundle.sh dist/gpu-check build/gpu-wheel/*.whl

test-preset-%: ## Build one preset of CMakePresets.json and run its tests, as in test-preset-aarch64-clang
	@scripts/setup.sh $(if $(filter conda-%,$*),conda,test cross)
	cmake --preset $* --log-level=WARNING >/dev/null
	cmake --build build/$* -j $(JOBS)
	ASAN_OPTIONS=handle_sigill=1:$$ASAN_OPTIONS \
	  ctest --test-dir build/$* -j $(JOBS) --output-on-failure --no-tests=error --timeout 900

wheel: ## Build the source distribution and a self-contained wheel in dist/, for WHEEL_PYTHON or else .venv's Python
	@scripts/setup.sh wheel
	scripts/wheel.sh dist $(WHEEL_PYTHON)

test-exhaustive: build-tests ## Measure each one-argument float32 function's error over all 2^32 inputs
	$(BUILD) --target samebits_exhaustive
	build/release/tests/exhaustive/samebits_exhaustive

bench: build ## Measure samebits beside its peers (40 minutes), or only BENCH="models/llama gpt2", into build/bench.json
	@scripts/setup.sh test bench libraries
	$(PYTHON) benchmarks/compare.py --output build/bench.json $(BENCH)

bench-docs: ## Put the tables and the chart of build/bench.json into the docs
	$(PYTHON) benchmarks/report.py build/bench.json

generate: ## Write the names, the C++ methods and the reference pages that follow from the op table
	@scripts/setup.sh
	$(CONFIGURE) >/dev/null
	$(BUILD) --target _core
	$(PYTHON) scripts/generate

lint: ## Run clang-format, ruff, mypy and clang-tidy
	@scripts/setup.sh lint
	@echo clang-format; clang-format --dry-run --Werror $(CXX_FILES)
	$(PYTHON) -m ruff format --check -q
	$(PYTHON) -m ruff check
	$(CONFIGURE) -DSAMEBITS_TESTS=ON >/dev/null
	$(BUILD) --target _core # for the module's type stubs
	$(PYTHON) -m mypy
	$(PYTHON) scripts/tidy.py build/release --jobs $(JOBS)

format: ## Reformat the C++ and Python sources
	@scripts/setup.sh lint
	@echo clang-format; clang-format -i $(CXX_FILES)
	$(PYTHON) -m ruff check --select I --fix -q
	$(PYTHON) -m ruff format -q

clean: ## Remove what was built, and keep .venv
	rm -rf build dist python/samebits/_core.* python/samebits/process/*.so
