# IREE 3.14.0 fails to link the code for a power with one base and many exponents.
base = Input("base", ("TENSOR_FLOAT32", [1]))
exponents = Input("exponents", ("TENSOR_FLOAT32", [1, 5, 7, 12]))
y = Output("y", ("TENSOR_FLOAT32", [1, 5, 7, 12]))
model = Model().Operation("POW", base, exponents).To(y)
Example({base: [2], exponents: [1] * 420, y: [2] * 420}).DisableLifeTimeVariation()
