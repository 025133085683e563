"""Judging results, and showing where they come from."""
