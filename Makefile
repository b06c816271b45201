PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
# uv finds or downloads the Python of .python-version, whichever one `python3` is.
UV := .uv/bin/uv

.PHONY: install demo test lint test-gpu test-slurm bench

install: $(READY)

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

$(READY): envs/requirements.txt pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --clear
	$(UV) pip install --quiet --python .venv --compile-bytecode --requirement envs/requirements.txt \
		--editable '.[dev,slurm]'
	touch $@

demo: $(READY)
	$(BIN)/swintcn run --configfile config/demo.yaml

test: lint
	$(BIN)/swintcn setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package swintcn --package snakemake_logger_plugin_swintcn
	@# Snakemake hands the entry scripts their `snakemake` object when it runs them.
	$(BIN)/mypy --disable-error-code name-defined workflow/scripts/*.py benchmarks envs
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

# Installs nothing, so that it runs in any Python from 3.12 with torch, timm, scikit-learn and pytest.
test-gpu: GPU_PYTHON = $(if $(wildcard $(READY)),$(BIN)/python,$(PYTHON))
test-gpu:
	$(GPU_PYTHON) -m pytest tests/gpu --confcutdir tests/gpu -o pythonpath=workflow/scripts -rs
	$(GPU_PYTHON) benchmarks/gpu.py $(ARGS)

test-slurm: $(READY)
	$(BIN)/pytest -m slurm

bench: $(READY)
	$(BIN)/python benchmarks/run_all.py $(ARGS)
