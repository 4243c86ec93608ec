PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
# Labelled clips of real people, with their scorer. They are not part of this repository.
FOOTAGE ?= ../shared/footage
export ORT_DISABLE_TELEMETRY = 1
# Many images set this. The tests start over a hundred processes, and each would compile the whole source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint lint-js test-footage wandering soak proto proto-check fit evaluate settings constraints check-deploy

# On a terminal the service stays up afterwards, for trying your own camera.
demo: $(VENV)/installed
	@$(BIN)/adheed demo $$([ -t 1 ] || echo --exit)

# More workers than cores, since many tests wait for video in real time.
test: lint
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/installed-dev proto-check lint-js
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/buf lint proto

lint-js:
ifneq ($(shell command -v npm)$(CI),)
	npm install --silent --no-audit --no-fund
	npm run --silent lint
else
	@echo "SKIPPED: the JavaScript is not linted, since npm is not installed"
endif

test-footage: $(VENV)/installed-dev
	ADHEED_FOOTAGE=$(abspath $(FOOTAGE)) $(BIN)/pytest -m footage

wandering: $(VENV)/installed-dev
	ADHEED_FOOTAGE=$(abspath $(FOOTAGE)) $(BIN)/pytest -m footage -qs tests/footage/test_gaze_data.py

soak: $(VENV)/installed-dev
	$(BIN)/pytest -m soak -s

LABELS = $(addprefix $(FOOTAGE)/,labels.csv stills/labels.csv head-pose/labels.csv screen-dots/labels.csv)

fit: $(VENV)/installed
	rm -rf build/profile
	$(BIN)/adheed fit $(LABELS) --out build/profile
	cp build/profile/models.json ensemble/adheed/signals/models.json

evaluate: $(VENV)/installed
	$(BIN)/adheed evaluate $(LABELS) $(FOOTAGE)/eye-contact/labels.csv --people-left-out

generate = PATH="$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -Iproto \
	--python_out=$(1) --grpc_python_out=$(1) --mypy_out=quiet:$(1) --mypy_grpc_out=quiet:$(1) proto/adheed/v1/*.proto \
	&& rm $(1)/adheed/v1/device_pb2_grpc.py*

proto: $(VENV)/installed-dev
	$(call generate,proto)

proto-check: $(VENV)/installed-dev
	rm -rf build/proto && mkdir -p build/proto && $(call generate,build/proto)
	diff -r -x '*.proto' -x '__*' build/proto/adheed proto/adheed || { echo 'Run `make proto`.'; exit 1; }

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "adheed needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ $(VENV)/installed

settings: $(VENV)/installed
	sed -i '/^| setting |/,$$d' docs/reference/settings.md
	$(BIN)/python -c 'from adheed.cli.configured import reference; print(reference(), end="")' >> docs/reference/settings.md

constraints:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

COMPOSE ?= docker compose
KUBECTL ?= kubectl

check-deploy: $(VENV)/installed-dev
	SITE_HOST=x PUBLIC_ADDRESS=x REDIS_PASSWORD=x STAGE_SECRET=x TURN_SECRET=x GRAFANA_PASSWORD=x \
		$(COMPOSE) -f deploy/compose.yaml config --quiet
	$(KUBECTL) kustomize deploy > /dev/null
	$(BIN)/pytest tests/deploy
