"""Reading TOSA: text or binary to a tree of tables, and that tree to a graph."""
