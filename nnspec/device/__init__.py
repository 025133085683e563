"""Testing a device: running tests on it, judging and grouping its failures, keeping them, and reducing them."""
