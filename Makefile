PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
READY := .venv/.ready
STUBS ?= .
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo demo-cluster test lint stubs dashboards evaluate bench bench-cluster constraints

demo: $(INSTALLED)
	@echo "Starting the demo. Ctrl-C stops it."
	@$(BIN)/fabricwatch demo

# Not quiet, since this is a newcomer's first wait. Python compiles only the modules that are used, when they are.
$(INSTALLED): pyproject.toml constraints.txt
	@echo "Installing Fabricwatch and the libraries that it runs on into .venv. This is done once."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile --constraint constraints.txt --editable .
	@touch $@

$(READY): $(INSTALLED)
	@echo "Adding the test and lint tools to .venv. This is done once, and can take a minute or two."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

# `make test SLOW=1` adds the slow tier: the tests that take long, and those that need system programs.
# Many of them mostly wait, so they get more workers.
test: $(READY)
	$(BIN)/pytest --numprocesses $(if $(SLOW),4,2) --dist worksteal $(if $(SLOW),,-m "not slow and not needs") $(PYTEST_ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

stubs: $(READY)
	$(BIN)/python -m grpc_tools.protoc -Icollector/wire=protos/fabricwatch/v1 \
		--python_out=$(STUBS) --pyi_out=$(STUBS) --grpc_python_out=$(STUBS) protos/fabricwatch/v1/telemetry.proto
	mv $(STUBS)/collector/wire/telemetry_pb2_grpc.py $(STUBS)/tests/wire/  # only the tests use the service's stub

dashboards: $(READY)
	$(BIN)/python -m grafana.build

evaluate: $(READY)
	$(BIN)/python -m benchmarks.evaluate $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks.collector $(ARGS)

bench-cluster: $(READY)
	$(BIN)/python -m benchmarks.cluster $(ARGS)

demo-cluster: $(READY)
	$(BIN)/python -m sim_agents.demo_cluster

constraints: $(READY)
	$(BIN)/pip freeze --exclude-editable > constraints.txt
