"""Deciding whether two results agree, and what became of a test."""
