"""The values that options may take, and those that they have unless the user says otherwise."""

CHOICES = {
    "to": ("vts", "tosa", "mlir", "gtest", "spec", "tflite", "html"),
    "style": ("android13", "android12"),
    "tosa_version": ("1.0", "1.1", "0.80", "0.60"),
    "rounding": ("double", "single"),
}
DEVICE_FORMATS = ("tosa", "mlir", "tflite")
MOST_IN_TEXT = 32 << 20
"""The size of the largest TOSA binary that is also written as text, which is about five times as large."""
TIMEOUT = 600.0
"""The seconds that a device has for one test."""
MOST_RUNS = 300
"""How often `reduce` may run a device."""
