"""The library: load, run, check and convert."""

from nnspec.analysis.outcome import Outcome, Status
from nnspec.api.converting import convert
from nnspec.api.running import check, completed, load, run
from nnspec.model.testcase import TestCase

__all__ = ["Outcome", "Status", "TestCase", "check", "completed", "convert", "load", "run"]
