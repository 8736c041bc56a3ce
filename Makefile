BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock --editable
PORT ?= 8080
# Many tests wait for a server or a terminal, so there are more workers than cores.
WORKERS ?= $(shell getconf _NPROCESSORS_ONLN | awk '{ print ($$1 < 8 ? $$1 + 1 : 8) }')
# The tests start Python hundreds of times, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run web demo test test-llama lint fuzz soak bench lock

run: .venv/installed
	$(BIN)/mitmdump -s headroom_addon.py --listen-host 127.0.0.1 --listen-port $(PORT) $(ARGS)

web: .venv/installed
	$(BIN)/mitmweb -s headroom_addon.py --listen-host 127.0.0.1 --listen-port $(PORT) $(ARGS)

demo: .venv/installed
	@$(BIN)/python examples/demo.py

test: .venv/installed-dev
	$(BIN)/pytest -q -n $(WORKERS) --dist worksteal $(ARGS)

test-llama: .venv/installed-dev
	$(BIN)/pytest -q --timeout 0 tests/llama/real_server.py $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

fuzz: .venv/installed-dev
	$(BIN)/pytest -q -n auto -m hypothesis --hypothesis-profile fuzz --timeout 0 $(ARGS)

soak: .venv/installed-dev
	$(BIN)/pytest -q -n 2 -m slow $(ARGS)

bench: .venv/installed-dev
	$(BIN)/python -m bench $(ARGS)

# The lock is used as constraints, so other platforms add what only they need.
lock:
	$(BIN)/uv pip compile pyproject.toml --extra dev --python-version 3.12 --no-header --no-annotate -qo requirements.lock

.venv/pyvenv.cfg:
	python=$$(sh scripts/find-python) && "$$python" -m venv .venv

.venv/installed: pyproject.toml requirements.lock | .venv/pyvenv.cfg
	$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | .venv/pyvenv.cfg
	$(INSTALL) '.[dev]'
	@touch .venv/installed $@
