# make              builds build/bin/ingot and build/bin/ingotexec
# make demo         builds an engine for a small digit classifier, and runs it
# make test         runs every test
# make test-models  checks published models against ONNX Runtime; it downloads them, and PyTorch
# make test-aarch64 cross-builds for Arm, and runs the CPU target's tests under emulation
# make operators    rewrites docs/operators.md
# make lint         runs the formatters' checks, the linters and the type checker
# make format       rewrites the sources in the project's format
# make dist         packs a bundle that runs on a GPU machine without development packages
# make deb          packs the programs, libraries and headers for apt
# make wheel        packs the Python package and the programs for pip
#
# Each installs the packages that it lacks.

BUILD ?= build
JOBS ?= $(shell nproc)
# These apply when BUILD is first made. Compiling each part as one unit makes a first build several times faster;
# to work on the code, prefer `make CMAKE_FLAGS=`.
CMAKE_FLAGS ?= -DINGOT_UNITY=ON

VENV := .venv
PYTHON := $(VENV)/bin/python
PROGRAMS := ingot ingotexec
EXAMPLES := own_api tensorrt_build
GPU_TESTS := test_cpu test_dla test_nvinfer $(patsubst tests/%/CMakeLists.txt,test_%,$(wildcard tests/cuda*/CMakeLists.txt tests/operators/CMakeLists.txt))
SOURCES = git ls-files --cached --others --exclude-standard
CLANG_FORMATTED = $(shell $(SOURCES) '*.c' '*.cpp' '*.h' '*.cuh' '*.js')
TYPED_PYTHON = $(shell $(SOURCES) '*.py' '*.pyi' ':!tests')

.PHONY: all demo test test-models test-aarch64 operators lint format dist deb wheel clean configure configure-python
.NOTPARALLEL:

all: configure
	cmake --build $(BUILD) -j $(JOBS) --target $(PROGRAMS)

demo: all $(VENV)/installed
	$(PYTHON) examples/digits/demo.py $(BUILD)/bin/ingot

test: configure-python
	@scripts/install-packages deb
	-@scripts/install-packages browser
	cmake --build $(BUILD) -j $(JOBS)
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	INGOT=$(abspath $(BUILD))/bin/ingot $(PYTHON) -m pytest -q -n $(JOBS) --dist loadfile

QEMU := qemu-aarch64 -L /usr/aarch64-linux-gnu
test-aarch64:
	@scripts/install-packages build aarch64
	@test -f $(BUILD)/aarch64/build.ninja || \
	  cmake -S . -B $(BUILD)/aarch64 -G Ninja --toolchain cmake/aarch64.toolchain.cmake $(CMAKE_FLAGS)
	cmake --build $(BUILD)/aarch64 -j $(JOBS) --target test_cpu test_operators
	$(QEMU) $(BUILD)/aarch64/bin/test_cpu --gtest_brief=1
	$(QEMU) $(BUILD)/aarch64/bin/test_operators --gtest_brief=1 --gtest_filter='cpu.*'
	$(QEMU) -cpu cortex-a57 $(BUILD)/aarch64/bin/test_operators --gtest_brief=1 --gtest_filter='cpu.*/int8'

test-models: all $(BUILD)/models-venv/installed
	$(BUILD)/models-venv/bin/python tests/published_models/check_models.py --ingot $(BUILD)/bin/ingot \
	  --folder $(BUILD)/published_models

operators: all $(VENV)/installed
	$(PYTHON) tests/onnx_nodes/operator_table.py $(BUILD)/bin/ingot

lint: configure-python
	@scripts/install-packages lint
	@echo clang-format && clang-format-14 --dry-run --Werror $(CLANG_FORMATTED)
	DENO_NO_UPDATE_CHECK=1 $(VENV)/bin/deno lint --config tools/report/deno.json
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	@echo mypy && $(VENV)/bin/mypy $(TYPED_PYTHON)
	$(PYTHON) scripts/tidy.py $(BUILD)

format: $(VENV)/installed
	@scripts/install-packages lint
	@clang-format-14 -i $(CLANG_FORMATTED)
	$(VENV)/bin/ruff format

dist: configure
	cmake --build $(BUILD) -j $(JOBS) --target $(PROGRAMS) $(EXAMPLES) $(GPU_TESTS) \
	  $$(grep -q INGOT_PYTHON:BOOL=ON $(BUILD)/CMakeCache.txt && echo python_package)
	scripts/make-bundle $(BUILD) dist $(PROGRAMS) $(EXAMPLES) $(GPU_TESTS)

deb: configure
	@scripts/install-packages deb
	cmake --build $(BUILD) -j $(JOBS) --target $(PROGRAMS) ingot_lean ingot_nvinfer
	cpack --config $(BUILD)/CPackConfig.cmake -B dist

wheel: $(VENV)/installed
	@scripts/install-packages build
	$(PYTHON) -m pip wheel --no-deps -w dist .

clean:
	rm -rf $(BUILD) dist

configure:
	@scripts/install-packages build
	@test -f $(BUILD)/build.ninja || cmake -S . -B $(BUILD) -G Ninja $(CMAKE_FLAGS)

configure-python: configure $(VENV)/installed
	@grep -q INGOT_PYTHON:BOOL=ON $(BUILD)/CMakeCache.txt || \
	  cmake -B $(BUILD) -DINGOT_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(PYTHON))

$(VENV)/installed: scripts/requirements.txt
	@scripts/install-packages python
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	@touch $@

$(BUILD)/models-venv/installed: tests/published_models/requirements.txt | configure
	@scripts/install-packages python
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@
