"""Writing tests in another format: the table of targets, preparing a test for one, and calibration."""
