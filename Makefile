PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# The peer shares our import name, so each version lives in a folder of its own.
PEERS := .peers/0.2.0 .peers/0.2.1
# The modules in benchmarks/ that `make bench` runs. `make bench TABLES=blind` runs one.
TABLES ?= compare blind round_trips

.PHONY: install demo test lint bench chaos simulate lock clean

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/parley demo

test: $(INSTALLED) $(PEERS)
	$(BIN)/parley broker install
	$(BIN)/pytest -n 6 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED) $(PEERS)
	for table in $(TABLES); do $(BIN)/python -m benchmarks.$$table $(ARGS) || exit; done

chaos: $(INSTALLED)
	$(BIN)/python -m benchmarks.chaos $(ARGS)

simulate: $(INSTALLED)
	$(BIN)/python -m rigs.simulation $(ARGS)

lock:
	uv pip compile --quiet --universal --generate-hashes --no-header --python-version 3.11 \
		--extra dev pyproject.toml --output-file requirements.lock

clean:
	rm -rf .venv .peers

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --require-hashes --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

.peers/%: | $(INSTALLED)
	$(BIN)/pip install --quiet --no-deps --target $@ parley-consensus==$*
