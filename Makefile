# Every target installs what it needs first. `make help` lists them.

JOBS ?= $(shell nproc)
PYTHON := .venv/bin/python
CONFIGURE := cmake --preset release --log-level=WARNING -DSAMEBITS_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(PYTHON)"
BUILD := cmake --build --preset release -j $(JOBS)
CXX_FILES = $(shell find src python examples benchmarks tests -name '*.cpp' -o -name '*.h')

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help build demo test test-full test-exhaustive bench lint format clean build-tests

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the library, the C++ example and the Python module, which .venv/bin/python then imports
	@scripts/setup.sh
	$(CONFIGURE) -DSAMEBITS_TESTS=OFF >/dev/null
	$(BUILD)

demo: build ## Train on Fashion-MNIST under several thread counts, instruction sets and modes, and compare the digests
	$(PYTHON) scripts/demo.py build/release

build-tests:
	@scripts/setup.sh test
	$(CONFIGURE) -DSAMEBITS_TESTS=ON >/dev/null
	$(BUILD)

test: build-tests ## Run the C++ and Python tests
	ctest --preset release -j $(JOBS)
	$(PYTHON) -m pytest -q

test-full: test ## Also run the slow tests, and the C++ tests under ASan, UBSan and TSan
	$(PYTHON) -m pytest -q -m slow
	set -e; for preset in asan tsan; do \
	  cmake --preset $$preset --log-level=WARNING >/dev/null; \
	  cmake --build --preset $$preset -j $(JOBS); \
	  ctest --preset $$preset -j $(JOBS); \
	done

test-exhaustive: build-tests ## Measure each one-argument float32 function's error over all 2^32 inputs
	$(BUILD) --target samebits_exhaustive
	build/release/tests/exhaustive/samebits_exhaustive

bench: build ## Time three training jobs beside PyTorch, and the thread state
	@scripts/setup.sh test
	$(PYTHON) benchmarks/compare.py
	@echo; build/release/benchmarks/bench_thread_state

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
	rm -rf build dist python/samebits/_core.*
