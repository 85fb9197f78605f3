PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
QUICK := -q -n 2 -m "not services and not slow and not model and not packaging"
# .venv runs the source as it is. This runs the compiled wheel, which is what users install.
WHEEL := build/wheel
WITH_WHEEL := PYTHONSAFEPATH=1 PYTHONPATH=$(CURDIR)/$(WHEEL):$(CURDIR)

.PHONY: test-phoenix dist test-lowest test-frameworks docs install demo test test-compiled test-slow test-services test-model test-packaging lint format bench services faults

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[all,dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/trajeval demo

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest $(QUICK)

$(WHEEL): $(INSTALLED) hatch_build.py $(shell find otel_trajeval -type f -not -name '*.pyc')
	rm -rf $@
	TRAJEVAL_COMPILE=yes $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --target $@ .

# Needs a C compiler. The debugging allocator turns a stray write into a crash.
test-compiled: $(WHEEL)
	PYTHONMALLOC=debug $(WITH_WHEEL) $(BIN)/pytest $(QUICK) -o pythonpath= tests/otlp tests/dialects tests/policy \
		tests/redaction tests/checks tests/fuzzing tests/recorded/test_files.py tests/service/pipeline \
		tests/service/test_serve.py tests/history tests/guard tests/telemetry tests/changes

# Needs Redis, Java, Maven and Go. The first run fetches Kafka and builds a Collector.
test-services: $(INSTALLED)
	$(BIN)/pytest -q -n 2 -m services -rs

# The agent frameworks that the guard is tested in. They stay out of .venv, where their pytest plugins would load.
build/agents: tests/guard/requirements.txt constraints.txt | $(INSTALLED)
	rm -rf $@
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target $@ -c constraints.txt -r $<

# Needs Chromium, Prometheus, kubectl, docker-compose and actionlint.
test-slow: $(INSTALLED) build/agents
	$(BIN)/pytest -q -n 2 -m slow -rs

# Needs Ollama. The first run fetches a small model.
test-model: $(INSTALLED)
	$(BIN)/pytest -q -m model -rs

# Phoenix gets an environment of its own. It does not start with a newer OpenTelemetry SDK.
build/phoenix/bin/phoenix: | $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/phoenix
	$(BIN)/uv pip install --quiet --python build/phoenix arize-phoenix "opentelemetry-sdk<1.42"

test-phoenix: build/phoenix/bin/phoenix
	TRAJEVAL_PHOENIX=$(CURDIR)/$< $(BIN)/pytest -q tests/service/phoenix.py

test-packaging: $(INSTALLED)
	$(BIN)/pytest -q -m packaging

# The quick tests, with each dependency at its lower bound.
test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	build/lowest/bin/python -m tools.lower_bounds > build/lowest/constraints.txt
	build/lowest/bin/python -m pip install --quiet --no-compile -c build/lowest/constraints.txt -e ".[all,dev]"
	build/lowest/bin/pytest $(QUICK)

test-frameworks: $(INSTALLED)
	$(BIN)/python -m tools.frameworks $(FRAMEWORKS)

dist: $(INSTALLED)
	$(BIN)/uv build

services: $(INSTALLED)
	$(BIN)/python -m tests.services

# fuzz-dialects, fuzz-protobuf, fuzz-otlp_json, fuzz-jaeger, fuzz-files and fuzz-journal. Needs Linux.
fuzz-%: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --target build/atheris --upgrade atheris
	mkdir -p build/corpus/$*
	PYTHONPATH=build/atheris $(BIN)/python -m tests.fuzzing $* build/corpus/$* -artifact_prefix=build/ -max_total_time=300

faults: $(INSTALLED)
	$(BIN)/python -m tests.service.faults

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

# The release whose CPU the current code is held to.
build/release: | $(INSTALLED)
	rm -rf $@-source && mkdir -p $@-source && git archive 886b74c | tar -x -C $@-source
	TRAJEVAL_COMPILE=yes $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --target $@ ./$@-source

bench: $(WHEEL) build/release
	$(WITH_WHEEL) $(BIN)/python -m benchmarks.load --release build/release $(OPTIONS)
	$(WITH_WHEEL) $(BIN)/python -m benchmarks.files

# bench-workers runs benchmarks/workers.py, and so on.
bench-%: $(WHEEL)
	$(WITH_WHEEL) $(BIN)/python -m benchmarks.$* $(OPTIONS)

docs: $(INSTALLED)
	for page in checks_page dashboards metrics_page policy_schema settings_page; do $(BIN)/python -m tools.$$page || exit; done
