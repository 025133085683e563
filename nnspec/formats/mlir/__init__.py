"""TOSA graphs as text of MLIR's TOSA dialect."""
