"""Readers and writers: files to test cases and back."""
