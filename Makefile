PYTHON ?= python3.14
# Marian and one of Eole's libraries have no build past 3.12.
PEER_PYTHON ?= python3.11
BIN := .venv/bin
INSTALLED := .venv/.installed
PEERS := .peers/.installed

.PHONY: install demo test test-gpu test-package lint format phrasebook reference bench-train bench-quality bench-translate

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	@set -e; for type in framework1 framework2; do \
	    printf '\n== %s ==\n' $$type; \
	    $(BIN)/s2s train --config configs/demo.yaml --set model.type=$$type --output runs/demo-$$type; \
	    echo; \
	    $(BIN)/s2s translate --model runs/demo-$$type < data/phrasebook/examples.zh | paste data/phrasebook/examples.zh -; \
	    echo; \
	    $(BIN)/s2s eval --model runs/demo-$$type; \
	done

test: lint
	$(BIN)/pytest --numprocesses 2

test-gpu: $(INSTALLED) $(PEERS)
	$(BIN)/python -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and "PyTorch sees no GPU.")'
	$(BIN)/pytest -k cuda
	$(BIN)/python benchmarks/quality.py multi30k transformer 30s $(if $(CORPORA),--root '$(CORPORA)/multi30k')
	$(BIN)/python benchmarks/gpu.py $(BENCH)

test-package: $(INSTALLED)
	bash tests/package.sh

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

phrasebook: $(INSTALLED)
	$(BIN)/python -m s2s_cli.corpus.starter

reference: $(INSTALLED)
	$(BIN)/python -m s2s_cli.config.reference > docs/config.md

$(PEERS): benchmarks/peers/requirements.txt constraints.txt
	$(PEER_PYTHON) -m venv .peers
	.peers/bin/pip install --quiet --constraint constraints.txt --requirement benchmarks/peers/requirements.txt
	.peers/bin/pip install --quiet --no-deps sockeye==3.1.34 joeynmt==2.3.0 pymarian
	touch $@

# CORPORA names a folder that holds a folder for each corpus; without it, Multi30k is downloaded.
BENCH = $(if $(CORPORA),--corpora '$(CORPORA)') $(OPTIONS)

bench-train: $(INSTALLED) $(PEERS)
	@$(BIN)/python benchmarks/training.py $(BENCH)

bench-quality: $(INSTALLED) $(PEERS)
	@$(BIN)/python benchmarks/race.py $(BENCH)

bench-translate: $(INSTALLED) $(PEERS)
	@$(BIN)/python benchmarks/translation.py $(BENCH)
