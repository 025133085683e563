import json

import pytest

from tests.support import command, device, functions


@pytest.fixture
def on(tmp_path):
    """Run a command on a device, and give how it ended and each test's entry in the report.

    The device is a fault of `support.device`, a function of `support.functions`, or what `--device` takes.
    """

    def run(given, *arguments, name="test", **options):
        if callable(given):
            given, options = functions.named(given), {"cwd": command.ROOT, **options}
        given = device.command(given) if given in device.FAULTS else given
        (report := tmp_path / "report.json").unlink(missing_ok=True)
        ended = command.nnspec(
            name, "--device", given, "-o", tmp_path / "out", "--report", report, *arguments, **options
        )
        return ended, json.loads(report.read_text())["tests"] if report.exists() else []

    return run
