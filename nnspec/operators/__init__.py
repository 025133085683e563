"""Operator declarations and the interpreter that runs them."""
