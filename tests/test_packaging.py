"""The wheel holds all that the command needs."""

import shutil
import subprocess
import sys
import zipfile

from tests.support.command import BLUR, EDGES, ROOT

PACKAGES = {"nnspec": "nnspec", "grammar": "nnspec/grammar", "templates": "nnspec/templates"}
WITHOUT_ORACLES = """
import sys
sys.modules.update(tosa_tools=None, ai_edge_litert=None)
sys.path.insert(0, sys.argv.pop(1))
import nnspec.cli, nnspec.templates
assert nnspec.templates.__file__.startswith(sys.path[0])
nnspec.cli.main()
"""


def test_the_wheel_works_outside_the_checkout_with_no_oracle(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in PACKAGES:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    wanted = {
        f"{inside}/{path.relative_to(source / folder).as_posix()}"
        for folder, inside in PACKAGES.items()
        for path in (source / folder).rglob("*.*")
    }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("nnspec/")} == wanted
        wheel.extractall(site)
    command = [sys.executable, "-c", WITHOUT_ORACLES, site, "convert", EDGES, BLUR, "--to", "tosa"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert sorted(path.parent.name for path in tmp_path.glob("out/*/desc.json")) == ["blur", "edges"]
