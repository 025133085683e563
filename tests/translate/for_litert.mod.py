# The operations that `generate` does not draw. Their inputs are seeded.
import random

random.seed(1)
F32, I32, BOOL = "TENSOR_FLOAT32", "TENSOR_INT32", "TENSOR_BOOL8"
U8, I8, I16 = "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED", "TENSOR_QUANT16_SYMM"


def weights(kind, shape, *quantization, low=-100, high=100):
    count = shape[0] * (shape[1] if len(shape) > 1 else 1)
    values = [random.uniform(-1, 1) if kind == F32 else random.randint(low, high) for _ in range(count)]
    return Parameter("weights", (kind, shape, *quantization), values)


def absent(kind, *quantization):
    return Parameter("absent", (kind, [0], *quantization), None)


def seeded(name, model):
    Example({}, model=model, name=name).DisableLifeTimeVariation()


def given(*kind):
    return Input("given", kind)


def results(*kinds):
    return [Output("result", kind) for kind in kinds]


def rnn_cell(state):
    return [weights(F32, [4, 3]), weights(F32, [4, 4]), weights(F32, [4]), state]


# A state that is a constant other than 0 cannot be a variable itself.
cells = rnn_cell(given(F32, [2, 4])) + rnn_cell(weights(F32, [2, 4]))
operands = [given(F32, [2, 5, 3]), *cells, absent(F32), absent(F32), absent(F32), 4, False, False]
seeded("rnn", Model().Operation("BIDIRECTIONAL_SEQUENCE_RNN", *operands).To(results(*[(F32, [2, 5, 4])] * 2)))


def lstm_cell():
    shapes = [[4, 3]] * 4 + [[4, 4]] * 4 + [[4]] * 7
    return [weights(F32, shape) for shape in shapes] + [absent(F32), absent(F32)]


operands = [given(F32, [5, 2, 3]), *lstm_cell(), *lstm_cell(), *[given(F32, [2, 4]) for _ in range(4)]]
operands += [absent(F32) for _ in range(9)] + [4, 0.0, 0.0, True, True] + [absent(F32) for _ in range(8)]
seeded("lstm", Model().Operation("BIDIRECTIONAL_SEQUENCE_LSTM", *operands).To(results((F32, [5, 2, 8]))))

signal, cell = (U8, [2, 4], 1 / 128, 128), (I16, [2, 4], 2**-11, 0)
operands = [given(*signal), *[weights(U8, [4, 4], 2**-5, 100, low=0, high=255) for _ in range(8)]]
operands += [*[weights(I32, [4], 2**-12, 0) for _ in range(4)], given(*cell), given(*signal)]
seeded("basic", Model().Operation("QUANTIZED_16BIT_LSTM", *operands).To(results(cell, signal)))

signal, cell = (I8, [2, 4], 2**-7, 3), (I16, [2, 4], 2**-12, 0)
operands = [given(*signal), *[weights("TENSOR_QUANT8_SYMM", [4, 4], 2**-7, 0) for _ in range(8)]]
operands += [absent(I16, 1.0, 0) for _ in range(3)] + [weights(I32, [4]) for _ in range(4)]
operands += [weights("TENSOR_QUANT8_SYMM", [4, 4], 2**-7, 0), weights(I32, [4]), given(*signal), given(*cell)]
operands += [weights(I16, [4], 2**-14, 0, low=9000, high=20000) for _ in range(4)]
operands += [0.0, 0.0, 0.007, 0.007, 0.007, 0.007, 5, 0.007]
seeded("integer", Model().Operation("QUANTIZED_LSTM", *operands).To(results(signal, cell, signal)))

for projection, size in ((1, 3), (2, 6), (3, 3)):
    operands = [weights(F32, [3, 2]), given(I32, [5, 2]), weights(F32, [5]) if projection == 2 else absent(F32)]
    seeded(f"hash{projection}", Model().Operation("LSH_PROJECTION", *operands, projection).To(results((I32, [size]))))


def branch(name):
    x = given(F32, [2])
    return Model().Operation(name, x).To(results((F32, [2])))


seeded("if", Model().Operation("IF", given(BOOL, [1]), branch("EXP"), branch("NEG"), given(F32, [2])).To(results((F32, [2]))))

# The loop has a value that its body only reads.
COUNT, VECTOR = (I32, [1]), (F32, [2])


def loop_model():
    model, values = Model(), [given(*COUNT), given(*VECTOR), given(*VECTOR)]
    model.IdentifyInputs(*values)
    return model, *values


condition, count, total, factor = loop_model()
condition.Operation("LESS", count, [3]).To(results((BOOL, [1])))
body, count, total, factor = loop_model()
body.Operation("ADD", count, [1], 0).To(results(COUNT)).Operation("MUL", total, factor, 0).To(results(VECTOR))
loop = Model().Operation("WHILE", condition, body, [0], given(*VECTOR), given(*VECTOR))
seeded("while", loop.To(results(COUNT, VECTOR)))
