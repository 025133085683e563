"""Testing a device: running tests on it, grouping its failures, and reducing them."""
