# Needs only Python 3.11+ and make. Paths stay relative, so the clone may sit in a folder with a space.
PYTHON ?= python3
UV := .tools/bin/python -m uv

.PHONY: run test test-dagster-range test-real-servers benchmark campaign soak lint install

run: install
	.venv/bin/newsposts up --demo

# Each command under test would otherwise compile the package again, where the environment forbids bytecode.
test: install
	env -u PYTHONDONTWRITEBYTECODE .venv/bin/python -m pytest -n 3 --dist worksteal $(ARGS)

test-real-servers: EXTRAS = --all-extras
test-real-servers: install
	.venv/bin/python -m pytest -m real_servers $(ARGS)

# The oldest and the newest Dagster that pyproject.toml allows, each with whatever else a user's pip would pick today.
DAGSTER_oldest = dagster==$(shell sed -n 's/.*"dagster>=\([0-9.]*\).*/\1/p' pyproject.toml)
DAGSTER_TESTS = $(addprefix newsposts_dagster_tests/,defs end_to_end/test_installed.py end_to_end/test_under_up.py \
	real_servers/test_own_dagster.py)

test-dagster-range: test-dagster-oldest test-dagster-newest

test-dagster-%: .tools/bin/uv
	$(UV) venv --quiet --clear --python .tools/bin/python .tools/dagster-$*
	$(UV) pip install --quiet --compile-bytecode --python .tools/dagster-$* -e . --group dev $(DAGSTER_$*)
	.tools/dagster-$*/bin/dagster --version
	.tools/dagster-$*/bin/python -m pytest -m '' $(DAGSTER_TESTS) $(ARGS)

benchmark: install
	.venv/bin/python -m benchmarks.ingest $(ARGS)
	.venv/bin/python -m benchmarks.burst
	.venv/bin/python -m benchmarks.interfaces
	.venv/bin/python -m benchmarks.latency
	.venv/bin/python -m benchmarks.dispatch
	.venv/bin/python -m benchmarks.queues
	.venv/bin/python -m benchmarks.newsrooms
	.venv/bin/python -m benchmarks.image_memory

campaign: install
	.venv/bin/python -m benchmarks.campaign $(ARGS)

soak: install
	.venv/bin/python -m benchmarks.soak $(ARGS)

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

install: .tools/bin/uv
	$(UV) sync --frozen --quiet --inexact --python .tools/bin/python $(EXTRAS)

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv
