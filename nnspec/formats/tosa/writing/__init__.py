"""Writing TOSA: a graph to a tree of tables, and that tree to text or binary."""
