# The interpreter is the version in .python-version if it is installed, and otherwise any Python 3.14 or later.
# The second search is outside the clone, where pyenv's shims are not bound to .python-version.
ifndef PYTHON
PYTHON := $(shell for directory in . /; do for name in python$$(cat .python-version) python3 python3.15 python; do \
	(cd $$directory && $$name -c 'import sys; assert sys.version_info >= (3, 14); print(sys.executable)') \
	2>/dev/null && exit; done; done)
endif
PYTHON_VERSION := $(if $(PYTHON),$(shell "$(PYTHON)" -c 'import sys; print(*sys.version_info[:2], sep=".")'))
ifeq ($(PYTHON_VERSION),)
$(error Python 3.14 or later was not found. Install it, or pass its path as PYTHON=...)
endif

VENV := .venv-$(PYTHON_VERSION)
BIN := $(VENV)/bin

# uv installs no bytecode. If Python could not cache it either, every subprocess would compile all its imports again.
unexport PYTHONDONTWRITEBYTECODE

# With one pytest worker per core, more BLAS or OpenMP threads would only oversubscribe the cores.
WORKER_COUNT ?= logical
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q
PARALLEL := --numprocesses $(WORKER_COUNT) --dist worksteal
ALL_TESTS := --doctest-modules tests src
KERNEL_TESTS := -m "not slow" tests/runtime/test_intrinsics.py tests/boosting tests/learners

.PHONY: demo docs install-dev lint test test-fast test-bounds test-public

demo: $(VENV)/.plain
	$(BIN)/python examples/demo.py

install-dev: $(VENV)/.test $(VENV)/.docs

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(PYTEST) $(PARALLEL) --cov $(ALL_TESTS)

test-fast: $(VENV)/.test
	$(PYTEST) $(PARALLEL) -m "not slow" $(ALL_TESTS)

# The kernel passes mostly compile, and parallel workers would each compile the same kernels.
test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(PYTEST) $(KERNEL_TESTS)

test-public: $(VENV)/.test
	OPTIBOOST_PUBLIC_NUMBA=1 $(PYTEST) $(KERNEL_TESTS)
	OPTIBOOST_PUBLIC_NUMBA=1 $(PYTEST) tests/runtime/test_jit.py::test_public_numba_api_gives_same_models

# The gallery would keep its pictures after a change to the library, so each build starts afresh.
docs: $(VENV)/.docs
	rm -rf docs/_build docs/gallery docs/generated
	$(BIN)/sphinx-build --fail-on-warning --quiet docs docs/_build

# uv is several times as fast as pip, but does not read pip's index and certificate settings, so pip is the fallback.
install_editable = $(BIN)/uv pip install --quiet --python $(BIN)/python --editable "$(1)" \
	|| $(BIN)/pip install --quiet --editable "$(1)"

$(BIN)/uv:
	"$(PYTHON)" -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.plain: pyproject.toml | $(BIN)/uv
	$(call install_editable,.)
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/uv
	$(call install_editable,.[$*])
	touch $@
