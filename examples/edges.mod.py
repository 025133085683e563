# A small quantized network: two Sobel filters find edges, a pool shrinks them, and a softmax says which way they run.
image = Input("image", ("TENSOR_QUANT8_ASYMM", [1, 6, 6, 1], 0.02, 128))

sobel = [-1, 0, 1, -2, 0, 2, -1, 0, 1] + [-1, -2, -1, 0, 0, 0, 1, 2, 1]
filters = Parameter("filters", ("TENSOR_QUANT8_ASYMM", [2, 3, 3, 1], 0.005, 120), [120 + 50 * tap for tap in sobel])
bias = Parameter("bias", ("TENSOR_INT32", [2], 0.02 * 0.005, 0), [150, -75])

edges = Internal("edges", ("TENSOR_QUANT8_ASYMM", [1, 4, 4, 2], 0.015, 0))
pooled = Output("pooled", ("TENSOR_QUANT8_ASYMM", [1, 2, 2, 2], 0.015, 0))
direction = Output("direction", ("TENSOR_QUANT8_ASYMM", [1, 2, 2, 2], 1 / 256, 0))

VALID, NONE, RELU = 2, 0, 1
model = Model()
model.Operation("CONV_2D", image, filters, bias, VALID, 1, 1, RELU).To(edges)
model.Operation("AVERAGE_POOL_2D", edges, VALID, 2, 2, 2, 2, NONE).To(pooled)
model.Operation("SOFTMAX", pooled, 1.0).To(direction)

Example({
    image: [60 + 7 * x * x // 2 + 4 * y * y for y in range(6) for x in range(6)],
    pooled: [29, 32, 67, 32, 29, 75, 67, 75],
    direction: [125, 131, 161, 95, 86, 170, 120, 136],
}).DisableLifeTimeVariation()
