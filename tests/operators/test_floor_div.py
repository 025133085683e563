"""A quotient that overflows, for which LiteRT's result depends on the tensor's length."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import nnspec


def floor_div(tensor_type):
    model, graph, code, operator = schema.ModelT(), schema.SubGraphT(), schema.OperatorCodeT(), schema.OperatorT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.FLOOR_DIV
    graph.tensors = [schema.TensorT() for _ in range(3)]
    for tensor in graph.tensors:
        tensor.shape, tensor.type = [2], tensor_type
    graph.inputs, graph.outputs = operator.inputs, operator.outputs = [0, 1], [2]
    graph.operators = [operator]
    model.version, model.operatorCodes, model.subgraphs, model.buffers = 3, [code], [graph], [schema.BufferT()]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return nnspec.loads(bytes(builder.Output()), "floor_div.tflite")[0]


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_only_the_least_value_over_minus_one_is_refused(dtype):
    test, least = floor_div(getattr(schema.TensorType, dtype.__name__.upper())), np.iinfo(dtype).min
    divisors = np.array([-1, 2], dtype)
    assert nnspec.run(test, [np.array([least + 1, least], dtype), divisors])[0].tolist() == [-least - 1, least // 2]
    with pytest.raises(nnspec.Error, match="LiteRT's result is undefined"):
        nnspec.run(test, [np.array([least, 5], dtype), divisors])
