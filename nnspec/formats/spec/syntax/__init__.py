"""Spec text to a syntax tree."""
