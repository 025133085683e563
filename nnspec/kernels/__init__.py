"""Arithmetic on plain arrays. Kernels trust their callers to have validated the operands."""
