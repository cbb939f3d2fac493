# `make help` lists the targets. Each one sets up the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TORCH :=
READY := $(VENV)/.ready

PROFILE ?=
SEEDS ?= 0
LAUNCHER ?= local
ARGS ?=
ifdef DATA_DIR
export DISENTEXT_DATA := $(abspath $(DATA_DIR))
endif
REPRODUCE = --seeds $(SEEDS) --launcher $(LAUNCHER) $(if $(PROFILE),--profile $(PROFILE)) $(if $(RESULTS),--results $(RESULTS)) $(ARGS)

.DEFAULT_GOAL := help
.PHONY: help install demo test lint bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9%-]+:.*## / {printf "  %-22s %s\n", $$1, $$2}' Makefile
	@echo 'Variables: PROFILE=smoke|cpu|gpu|plain|paper  SEEDS="0 1 2"  DATA_DIR=path  LAUNCHER=local|slurm  RESULTS=path  ARGS=flags'
	@echo '           TORCH="torch==VERSION --index-url URL" (for install: another torch build)'

install: $(READY) ## Install into .venv, at the tested versions

# The stamp holds the environment's path, so that a move is noticed.
$(READY): pyproject.toml constraints.txt
	rm -f $@
	$(PYTHON) scripts/install.py $(VENV) $(TORCH)
	echo '$(abspath $(VENV))' > $@
ifneq ($(shell cat $(READY) 2>/dev/null)$(TORCH),$(abspath $(VENV)))
.PHONY: $(READY)
endif

demo: $(READY) ## Table 1 on the synthetic toy corpus, then some rewrites; needs no data
	$(BIN)/disentext reproduce table1 --data toy --profile smoke --runs runs --results build/demo
	@for text in "The pizza at this cafe was awful." "Our waiter was very rude on Monday." \
			"My sister hated the soup at lunch."; do echo "$$text"; done > build/demo/negative.txt
	$(BIN)/disentext transfer runs/toy/smoke/idel/seed-0 --to positive \
		--input build/demo/negative.txt > build/demo/positive.txt || [ $$? = 3 ]
	@paste -d '\n' build/demo/negative.txt build/demo/positive.txt | sed 'n; s/^/  → /'

test: $(READY) ## Run the quick tests
	$(BIN)/pytest -n auto --dist worksteal -m 'not slow and not cluster and not gpu' $(ARGS)

# The Slurm tests mostly wait, so they run beside the others.
.PHONY: test-all test-local test-cluster test-gpu
HAS_SLURM = $(and $(filter 0,$(shell id -u)),$(shell command -v slurmctld))
test-all: $(READY) ## Run every test; the Slurm ones need root and Slurm
	$(if $(HAS_SLURM),,@echo "Skipping the Slurm tests: they need root and tests/cluster/install-slurm")
	$(MAKE) -j2 test-local $(if $(HAS_SLURM),test-cluster)

test-local: $(READY)
	$(BIN)/pytest -n auto --dist worksteal -m 'not cluster and not gpu' $(ARGS)

test-gpu: $(READY) ## Train every method on a GPU; replay graphs; resume; share a card, or use two
	DISENTEXT_TEST_GPU=1 $(BIN)/pytest -m gpu tests/test_gpu.py $(ARGS)

test-cluster: $(READY) ## Start a private Slurm on loopback, test on it and stop it; needs root
	tests/cluster/with-slurm $(BIN)/pytest -m cluster tests/experiments/launch tests/experiments/training $(ARGS)

# The checkers cannot follow the package's folder mapping, so they read a tree of links.
lint: $(READY) ## Run ruff and mypy, and check the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint
	cp -rs "$(CURDIR)/disentext" "$(CURDIR)/benchmarks" "$(CURDIR)/scripts" "$(CURDIR)/studies" build/lint/
	for part in callbacks datamodules experiments lightning_modules; do \
		cp -rs "$(CURDIR)/$$part" build/lint/disentext/; done
	cd build/lint && "$(abspath $(BIN))/mypy" --config-file ../../pyproject.toml \
		--cache-dir ../mypy -p disentext -p benchmarks -p scripts -p studies
	cd build/lint && "$(abspath $(BIN))/lint-imports" ../../pyproject.toml --no-cache --no-logo

bench: $(READY) ## Measure the speed of a GPU, or else of one core, into build/
	$(BIN)/python -m benchmarks $(ARGS)

reproduce-table1: ## Train and score the rows of IDEL's Table 1; PROFILE=cpu or gpu adds our aids
reproduce-all: ## Every table and figure; docs/results.md names the reproduce-NAME of each
reproduce-%: $(READY)
	$(BIN)/disentext reproduce $* $(REPRODUCE)

.PHONY: reproduce-styles
reproduce-styles: $(READY) ## Degrees, unseen authors, registers and examples; ARGS names some
	$(BIN)/python -m studies.styles $(if $(RESULTS),--results $(RESULTS)) $(ARGS)

.PHONY: tune-table1
tune-table1: $(READY) ## Give each method of Table 1 the same search on dev; METHODS names some
	for method in $(or $(METHODS),$(basename $(notdir $(wildcard sweeps/table1/*.yaml)))); do \
		out=runs/sweeps/table1/$$method; \
		$(BIN)/disentext sweep sweeps/table1/$$method.yaml --out $$out --launcher $(LAUNCHER) $(ARGS) && \
		$(BIN)/python -m studies.tuning $$out $(if $(RESULTS),--results $(RESULTS)) || exit; done

prepare-%: $(READY) ## Fetch and build what a table's jobs will need, as in prepare-table1
	$(BIN)/disentext prepare $* $(if $(PROFILE),--profile $(PROFILE)) $(ARGS)

.PHONY: docs
docs: $(READY) ## Remake the tables and figures of the pages from the evidence in results/
	$(BIN)/python -m scripts.pages

.PHONY: leaderboard
leaderboard: $(READY) ## Score the published Yelp systems into results/, then make docs
	$(BIN)/disentext leaderboard --pretrained --out results \
		--system IDEL+ results/yelp/cpu/idel-plus/seed-0/transfer_default.txt \
		--system IDEL-pretrained results/yelp/cpu/idel-pretrained/seed-0/transfer_default.txt \
		--system prompt results/yelp/cpu/prompt/seed-0/transfer_default.txt
	$(MAKE) docs

.PHONY: validity fit-quality study-usable ground-truth
validity: $(READY) ## Measure how well each metric agrees with readers into results/, then make docs
	$(BIN)/disentext validity --out results
	$(MAKE) docs

fit-quality: $(READY) ## Fit the weights of `quality` and `usable` to the graded dev rewrites
	$(BIN)/python -m studies.fit_quality $(ARGS)

study-usable: $(READY) ## Measure how well `usable` agrees with the blind readings into results/
	$(BIN)/python -m studies.usable $(ARGS)

ground-truth: $(READY) ## Plant leaks in codes of toy, and see which measures find them
	$(BIN)/python -m studies.ground_truth

.PHONY: study-idel-plus
study-idel-plus: $(READY) ## After reproduce-idel-plus: its ablations and examples
	$(BIN)/python -m studies.idel_plus $(if $(RESULTS),--results $(RESULTS)) $(ARGS)

.PHONY: study-reading
study-reading: $(READY) ## Write sheets for a blind reading, as with ARGS=Yelp; or else make its table
	$(BIN)/python -m studies.blind_reading $(ARGS)
