"""Translation of test cases between the two operator sets."""
