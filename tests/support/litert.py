"""One operator on LiteRT's reference kernels, with operands described as nnspec's tensors."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.support.nnapi import operand

PADDING = {1: schema.Padding.SAME, 2: schema.Padding.VALID}
"""By NNAPI's code. The codes of activations are the same in both."""


def _table(kind, **fields):
    table = getattr(schema, f"{kind}T")()
    assert set(fields) <= set(vars(table)), f"{kind} has no field among {list(fields)}"
    vars(table).update(fields)
    return table


def _tensor(source, buffer):
    quantization = source.quantization
    scales = list(quantization.channel_scales or filter(None, [quantization.scale]))
    parameters = _table(
        "QuantizationParameters",
        scale=scales,
        zeroPoint=[source.zero_point] * len(scales),
        quantizedDimension=quantization.channel_axis or 0,
    )
    return _table(
        "Tensor",
        shape=list(source.shape),
        type=getattr(schema.TensorType, source.dtype.storage.name.upper()),
        buffer=buffer,
        isVariable=source.name == "state",
        quantization=parameters if scales else None,
    )


def run(operator, *inputs, out, options=None, **fields):
    """`options` names the operator's table of `fields`. An input named "state" is a variable that starts at 0."""
    inputs, outputs = list(map(operand, inputs)), out if isinstance(out, list) else [out]
    constants = [b"" if each.omitted or each.name == "state" else each.data.tobytes() for each in inputs]
    buffers = [_table("Buffer", data=np.frombuffer(data, np.uint8) if data else None) for data in (b"", *constants)]
    tensors = [_tensor(each, at + 1) for at, each in enumerate(inputs)] + [_tensor(each, 0) for each in outputs]
    results = list(range(len(inputs), len(tensors)))
    call = _table("Operator", inputs=[-1 if each.omitted else at for at, each in enumerate(inputs)], outputs=results)
    if options:
        call.builtinOptions = _table(f"{options}Options", **fields)
        call.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
    code = getattr(schema.BuiltinOperator, operator)
    model = _table(
        "Model",
        version=3,
        operatorCodes=[_table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127), version=1)],
        subgraphs=[_table("SubGraph", tensors=tensors, operators=[call], inputs=[], outputs=results)],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    litert = Interpreter(
        model_content=bytes(builder.Output()), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    litert.allocate_tensors()
    litert.invoke()
    values = [litert.get_tensor(index) for index in results]
    return values if isinstance(out, list) else values[0]
