"""Looking inside a test: comparisons, rounding conventions, explanations, traces and descriptions."""
