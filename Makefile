PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
STUBS ?= .
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo demo-cluster test lint stubs dashboards evaluate bench bench-cluster constraints

demo: $(READY)
	$(BIN)/fabricwatch demo

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

test: $(READY)
	$(BIN)/pytest --numprocesses 2 $(PYTEST_ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

stubs: $(READY)
	$(BIN)/python -m grpc_tools.protoc -Icollector/wire=protos/fabricwatch/v1 \
		--python_out=$(STUBS) --pyi_out=$(STUBS) --grpc_python_out=$(STUBS) protos/fabricwatch/v1/telemetry.proto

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
