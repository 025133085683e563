"""LiteRT's `.tflite` models, read into NNAPI's operator set."""

from nnspec.formats.tflite.reader import read

__all__ = ["read"]
