"""Reference outputs and test conversion for NNAPI specs and TOSA graphs."""
