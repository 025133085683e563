"""Which tests of a source a command works on, and with which inputs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from nnspec.api.inputs import with_inputs
from nnspec.model.testcase import TestCase


@dataclass(frozen=True)
class Selection:
    pattern: re.Pattern[str] | None = None
    inputs: tuple[tuple[str | None, Path], ...] = ()

    def includes(self, test: TestCase) -> bool:
        return self.pattern is None or self.pattern.search(test.name) is not None

    def supplied(self, test: TestCase) -> TestCase:
        return with_inputs(test, self.inputs) if self.inputs else test
