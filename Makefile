PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/nnspec check examples/edges.mod.py
	$(BIN)/nnspec run examples/edges.mod.py examples/blur.json5 -o out/results
	$(BIN)/nnspec convert examples/edges.mod.py examples/blur.json5 examples/strokes.tflite --to tosa -o out/tosa
	$(BIN)/nnspec convert examples/edges.mod.py examples/blur.json5 examples/strokes.tflite --to vts -o out/vts
	$(BIN)/nnspec convert examples/edges.mod.py examples/blur.json5 --to html -o out/html
	@ls out/tosa/edges out/tosa/blur out/tosa/strokes out/vts out/html

# Tests start many processes, and under PYTHONDONTWRITEBYTECODE each would compile the package again.
test: .venv/installed-test
	$(BIN)/python -m compileall -q nnspec
	$(BIN)/pytest -q -n auto --dist worksteal

# mypy reads numpy's types, so it gets the version that the oracles pin.
lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	@touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install -q -e '.[$*]'
	@touch $@
