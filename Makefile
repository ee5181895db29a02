PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
AGENTS ?= @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5
FRAMEWORKS ?= 'smolagents[openai]==1.26.0' llama-index-core==0.14.26 llama-index-llms-openai==0.9.1 dspy==3.5.1 \
	autogen-agentchat==0.7.5 'autogen-ext[openai]==0.7.5'
BIOME ?= @biomejs/biome@2.6.12
OFFLINE := $(BIN)/python -m tests.agents.offline

PYTEST := $(BIN)/pytest --numprocesses logical --maxprocesses 4

.PHONY: run demo check test test-agents test-model lint lint-console bench constraints

run: $(VENV)/.installed
	$(BIN)/checkrein serve $(ARGS)

demo: $(VENV)/.installed
	$(BIN)/checkrein demo

check: lint
	$(PYTEST) --quick -rfE $(ARGS)

test: $(VENV)/.installed-dev
	$(PYTEST) $(ARGS)

test-agents: $(VENV)/.installed-dev .agents/.installed .agents/frameworks/.installed
	$(OFFLINE) $(BIN)/pytest tests/agents -m '' $(ARGS)

# The servers are told to stay offline. Where the system allows it, they are also given no network.
test-model: $(VENV)/.installed-model
	$(BIN)/python -m tests.model.build
	$(shell $(OFFLINE) true 2>/dev/null && echo $(OFFLINE)) $(BIN)/pytest tests/model -m '' -v $(ARGS)

lint: $(VENV)/.installed-dev lint-console
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The console's JavaScript and CSS. ARGS=--write mends what it can.
lint-console:
ifeq ($(shell command -v npm),)
	@echo "npm is not installed, so the console's JavaScript and CSS were not checked."
else
	npm exec --yes --prefer-offline --ignore-scripts -- $(BIOME) check --error-on-warnings $(filter --write,$(ARGS))
endif

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# The versions in the image. Those that still fit pyproject.toml are kept, unless ARGS=--upgrade.
constraints: $(VENV)/.installed-dev
	$(BIN)/uv pip compile pyproject.toml --extra postgres --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file deploy/constraints.txt $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing into $(VENV), once. It takes about a minute and 500 MB."
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed

$(VENV)/.installed-model: pyproject.toml | $(VENV)/.installed-dev
	$(BIN)/pip install --quiet --editable '.[model]'
	touch $@

# Two of them need their install script, to put their binary in place. One then runs it, so both go offline.
.agents/.installed: Makefile | $(VENV)/.installed-dev
	npm install --prefix .agents --no-save --no-package-lock --no-audit --no-fund --ignore-scripts $(AGENTS)
	for script in @anthropic-ai/claude-code/install.cjs opencode-ai/postinstall.mjs; do \
		$(OFFLINE) env -i PATH="$$PATH" HOME="$(CURDIR)/.agents/home" node .agents/node_modules/$$script || exit; \
	done
	touch $@

# The frameworks whose models write calls as text have a virtualenv of their own, so that they pin nothing in ours.
.agents/frameworks/.installed: Makefile | $(VENV)/.installed-dev
	$(PYTHON) -m venv .agents/frameworks
	$(BIN)/uv pip install --quiet --compile-bytecode --python .agents/frameworks/bin/python $(FRAMEWORKS)
	touch $@
