"""Running a graph: its plan, the interpreter, shape inference, seeded inputs and cost."""
