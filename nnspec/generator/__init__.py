"""New tests, drawn from the operators' declarations and aimed at the faults that accelerators and compilers have."""
