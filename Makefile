# Every target sets up what it needs in .venv, so each works on a fresh clone.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
KERNELS := $(wildcard steed_ext/*.pyx steed_ext/*.pxd)
DEMO := .data/demo
SECONDS ?= 1200
TARGET ?= json
QUERIES ?= 10000
TRIALS ?= 5000
SEED ?= 0
IN_PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile
SANITIZED := $(BIN)/python -m tests.fuzz.sanitize

# cython-lint runs a second program, which it seeks on the PATH.
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: build demo test lint docs bench fuzz fuzz-sql sanitize damage endurance torture test-cluster check-wheel clean

build: $(VENV)/.test
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/python -m compileall -q steed steed_ext

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra in pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check "setuptools>=77" "Cython>=3.1,<4"
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/pip install --quiet --disable-pip-version-check --no-build-isolation \
		--config-settings editable_mode=compat --editable ".[$*]"
	touch $@

demo: build
	rm -rf $(DEMO) && mkdir -p $(DEMO)
	$(BIN)/python -m datasets tweets $(DEMO)/tweets.jsonl --size 100MB
	$(BIN)/steed import $(DEMO)/social.steed tweets $(DEMO)/tweets.jsonl
	$(BIN)/steed query $(DEMO)/social.steed --format table \
		"SELECT user.lang, count(*) AS tweets, max(user.followers_count) AS most_followers \
		FROM tweets WHERE user IS NOT MISSING GROUP BY ALL ORDER BY tweets DESC LIMIT 5"
	$(BIN)/steed query $(DEMO)/social.steed --format table \
		"SELECT tag.text, count(*) AS uses FROM tweets, unnest(entities.hashtags) AS tag \
		GROUP BY ALL ORDER BY uses DESC LIMIT 5"
	$(BIN)/steed query $(DEMO)/social.steed --format table \
		"SELECT original.user.screen_name, count(*) AS retweets FROM tweets AS retweet \
		JOIN tweets AS original ON retweet.retweeted_status.id = original.id \
		GROUP BY ALL ORDER BY retweets DESC LIMIT 5"

# import-linter reads only .py files, so grep does its work on the kernels.
lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(KERNELS)
	$(BIN)/lint-imports --no-cache --no-logo
	! grep -nE '^\s*(from|c?import)\s+steed\b' $(KERNELS) steed_ext/*.pyi
	$(BIN)/mypy

test: build lint
	$(BIN)/python -m pytest $(IN_PARALLEL)

docs: build
	$(BIN)/python -m steed.sql.reference docs/functions.md

bench: build $(VENV)/.bench
	$(BIN)/python -m bench $(ARGS)

# Needs clang and its sanitizer runtimes (Debian: clang, libclang-rt-dev).
fuzz: build $(VENV)/.fuzz
	$(BIN)/python -m tests.fuzz.run $(SECONDS) --target $(TARGET)

fuzz-sql: build
	$(BIN)/python -m tests.sql.random_queries --queries $(QUERIES) --seed $(SEED)

# These two need clang as well.
sanitize: build
	$(SANITIZED) -m pytest $(IN_PARALLEL) $(ARGS)

damage: build
	$(SANITIZED) -m tests.fuzz.damage $(TRIALS) --first $(SEED)
	$(SANITIZED) -m tests.fuzz.damage $(TRIALS) --first $(SEED) --forged

endurance: build
	$(BIN)/python -m tests.fuzz.allocations
	$(BIN)/python -m tests.fuzz.leaks $(QUERIES)

torture: build
	$(BIN)/python -m tests.storage.torture --kills 200 --seconds 60 --seed $(SEED)
	$(BIN)/python -m tests.storage.torture --kills 200 --seconds 60 --seed $(SEED) --segments

test-cluster: build
	STEED_THOROUGH=1 $(BIN)/python -m pytest tests/cluster

# From the source distribution to a wheel, which then runs the tutorial outside the checkout.
check-wheel:
	set -e; unset PYTHONPATH; place=$$(mktemp -d); trap 'rm -rf $$place' EXIT; \
	$(PYTHON) -m venv $$place/venv; $$place/venv/bin/pip install --quiet build pytest pandas; \
	$$place/venv/bin/python -m build --outdir $$place/dist . > $$place/build.log; \
	$$place/venv/bin/pip install --quiet $$place/dist/*.whl; \
	cp --parents README.md docs/*.md schemas/* tests/test_docs.py datasets/sample-tweets.jsonl $$place; \
	cd $$place; venv/bin/python -m pytest tests/test_docs.py -k "tutorial or README"

clean:
	rm -rf build .data *.egg-info steed_ext/*.so
