# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
C_FILES = $(wildcard csrc/*.[ch] csrc/*/*.[ch] csrc/*/*/*.h spu/*.[ch] tests/c/*.[ch] tests/spusim/*.[ch])
LIBRARY_FILES := CMakeLists.txt $(filter csrc/%,$(C_FILES))
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/prewhiten
# Older sanitizers crash on kernels that randomise 32 bits of an address. A container may forbid this.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-peers test-install test-c test-cell test-hosts lint format benchmark clean

demo: .venv/library
	$(BIN)/prewhiten demo -o demo

test: .venv/library .venv/with-test
	$(BIN)/pytest

# Comparisons with other packages, which take minutes.
test-peers: .venv/library .venv/with-test .venv/with-peers
	$(BIN)/pytest -m peers

# Installs a wheel, an sdist and a git URL, each in a new environment.
test-install: .venv/library .venv/with-test
	$(BIN)/pytest -m install

# The C tests, under AddressSanitizer and UndefinedBehaviorSanitizer, then ThreadSanitizer.
test-c: build/sanitized/CMakeCache.txt build/threads/CMakeCache.txt
	$(BIN)/cmake --build build/sanitized --parallel -- --no-print-directory
	$(FIXED_ADDRESSES) $(BIN)/ctest --test-dir build/sanitized --verbose
	$(BIN)/cmake --build build/threads --parallel -- --no-print-directory
	$(FIXED_ADDRESSES) $(BIN)/ctest --test-dir build/threads --verbose

# MPI between test hosts in network namespaces. Needs root, and iproute2.
test-hosts: .venv/library .venv/with-test
	$(BIN)/pytest -m hosts

# The Cell, and other CPUs, under QEMU. Needs Debian 12; the first run builds and caches its tools.
test-cell: .venv/library .venv/with-test .venv/with-lint
	docker/prepare.sh
	SPU_CC=$(CACHE)/spu/bin/spu-elf-gcc $(BIN)/pytest -m cell

lint: .venv/library .venv/with-lint build/sanitized/CMakeCache.txt
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_FILES) docker/*.c
	$(BIN)/clang-tidy --quiet -p build/sanitized $(filter-out spu/%,$(filter %.c,$(C_FILES)))

format: .venv/with-lint
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(C_FILES) docker/*.c

# Every feature beside its peer. ONLY="fit score" runs only those groups.
benchmark: .venv/library .venv/with-peers
	@cd benchmarks && $(BIN)/python -m speed $(ONLY)

clean:
	rm -rf .venv build

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

# An editable install does not notice changes to the C sources, so make does.
.venv/library: pyproject.toml $(LIBRARY_FILES) | .venv/pyvenv.cfg
	$(PIP) --editable '.[all]'
	@touch $@

.venv/with-%: pyproject.toml | .venv/library
	$(PIP) --editable '.[$*]'
	@touch $@

build/sanitized/CMakeCache.txt: SANITIZERS = address,undefined
build/threads/CMakeCache.txt: SANITIZERS = thread
build/sanitized/CMakeCache.txt build/threads/CMakeCache.txt: .venv/with-lint
	$(BIN)/cmake -S . -B $(@D) -DPREWHITEN_TESTS=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
	  -DCMAKE_BUILD_TYPE=RelWithDebInfo \
	  -DCMAKE_C_FLAGS='-fsanitize=$(SANITIZERS) -fno-sanitize-recover=all'
	@touch $@
