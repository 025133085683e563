# Vela 5.2.0 finds no block configuration for a transposed convolution whose stride is past its filter.
SIGNED = "TENSOR_QUANT8_ASYMM_SIGNED"
x = Input("x", (SIGNED, [1, 1, 1, 1], 0.5, 0))
y = Output("y", (SIGNED, [1, 2, 1, 1], 1.0, 0))
weights = Parameter("weights", (SIGNED, [1, 3, 1, 1], 0.5, 0), [4, 8, 12])
bias = Parameter("bias", ("TENSOR_INT32", [1], 0.25, 0), [0])
model = Model().Operation("TRANSPOSE_CONV_2D", x, weights, bias, 0, 0, 0, 1, 1, 5, 0, False).To(y)
Example({x: [2], y: [2, 4]}).DisableLifeTimeVariation()
