"""Tests in LiteRT's arithmetic, with the operations that only it has, as tests that Android can run."""

from nnspec.translate.litert_to_nnapi.testcase import translate

__all__ = ["translate"]
