"""The Lark grammars of NNAPI specs and TOSA text."""
