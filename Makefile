PYTHON ?= python3
BIN := .venv/bin
BACKENDS := iree tflite-micro vela

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/nnspec check examples/edges.mod.py
	$(BIN)/nnspec run examples/edges.mod.py examples/blur.json5 -o out/results
	$(BIN)/nnspec convert examples/edges.mod.py examples/blur.json5 examples/strokes.tflite --to tosa -o out/tosa
	$(BIN)/nnspec convert examples/edges.mod.py examples/blur.json5 examples/strokes.tflite --to vts -o out/vts
	$(BIN)/nnspec convert examples/edges.mod.py examples/blur.json5 --to html -o out/html
	@ls out/tosa/edges out/tosa/blur out/tosa/strokes out/vts out/html

# Tests start many processes, and under PYTHONDONTWRITEBYTECODE each would compile the package again.
test: .venv/installed-test .venv/tried-backends
	$(BIN)/python -m compileall -q nnspec
	$(BIN)/pytest -q -rs -n auto --dist worksteal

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

# A backend has no wheel for some platforms. Its tests are then skipped, and pytest lists them.
.venv/tried-backends: .venv/installed-test
	for extra in $(BACKENDS); do \
	    $(BIN)/pip install -q -e ".[test,$$extra]" || echo "$$extra cannot be installed, so its tests are skipped"; \
	done
	@touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install -q -e '.[$*]'
	@touch $@
