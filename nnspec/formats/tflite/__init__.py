"""LiteRT's `.tflite` models. Each of a model's operators is one operation, as `nnspec.operators.litert` maps them."""
