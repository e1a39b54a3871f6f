PYTHON ?= python3
BIN := .venv/bin
ROUND ?= .bench/round

.PHONY: vllm-check resolve paper demo test lint docs bench ablations gpu-check install

demo: install
	@$(BIN)/ares run demo

# Three workers fill two cores, since one is often waiting for a server.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

paper: .venv-vllm/.installed
	.venv-vllm/bin/ares check paper --start --workspace paper-workspace
	.venv-vllm/bin/ares run paper --workspace paper-workspace

gpu-check: .venv-vllm/.installed
	.venv-vllm/bin/python benchmarks/gpu.py
	.venv-vllm/bin/pytest --verbose tests/gpu_check.py tests/test_vllm_interface.py

vllm-check: .venv-vllm/.installed
	.venv-vllm/bin/pytest tests/test_vllm_interface.py tests/test_families.py tests/test_paper.py

resolve: install
	$(BIN)/uv pip compile --quiet --system-certs pyproject.toml --extra benchmarks --extra ray --extra vllm \
		--constraint constraints-vllm.txt > /dev/null

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: install
	$(BIN)/python docs/make_reference.py > docs/configuration.md

bench: .bench/peers/.installed .bench/llama $(ROUND)/report.html | install
	@$(BIN)/python benchmarks/speed.py $(ROUND) .bench/peers/bin/python .bench/llama/bin/llama-server

ablations: install
	@$(BIN)/python benchmarks/ablations.py .bench/ablations

$(ROUND)/report.html: | install
	$(BIN)/ares audit demo --workspace $(ROUND)

.bench/llama:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge 'llama.cpp=*=cpu*'

.bench/peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .bench/peers
	.bench/peers/bin/pip install --quiet --requirement $<
	@touch $@

# vLLM holds several libraries to older versions, so it gets an environment of its own.
.venv-vllm/.installed: pyproject.toml constraints-vllm.txt
	$(PYTHON) -m venv .venv-vllm
	.venv-vllm/bin/pip install --quiet --constraint constraints-vllm.txt --editable '.[benchmarks,dev,ray,vllm]'
	@touch $@

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ARES needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	@echo "Installing the pinned versions into .venv; this takes a few minutes." >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --no-compile --constraint constraints.txt --editable '.[benchmarks,dev,ray]' > .venv/install.log 2>&1 \
		|| { tail -n 20 .venv/install.log >&2; exit 1; }
	@# On every core and without the libraries' own tests, which pip would compile one by one.
	@$(BIN)/python -m compileall -q -j0 -x '/tests?/' .venv/lib ares_core deployments flows tasks > /dev/null 2>&1 || true
	@touch $@
