"""What a run leaves for its reader: the JSON report, JUnit XML, coverage and the device page."""
