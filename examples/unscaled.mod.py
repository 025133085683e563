# A dense layer and a softmax, with the computed shapes and scales left out: convert it with --calibrate.
features = Input("features", ("TENSOR_QUANT8_ASYMM", [4, 3], 0.02, 128))
weights = Parameter("weights", ("TENSOR_QUANT8_ASYMM", [2, 3], 0.01, 120), [30, 220, 140, 200, 10, 95])
bias = Parameter("bias", ("TENSOR_INT32", [2]), [400, -800])
logits = Internal("logits", ("TENSOR_QUANT8_ASYMM", []))
classes = Output("classes", ("TENSOR_QUANT8_ASYMM", []))

model = Model().Operation("FULLY_CONNECTED", features, weights, bias, 0).To(logits)
model.Operation("SOFTMAX", logits, 1.0).To(classes)
