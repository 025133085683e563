"""Models for LiteRT's reference kernels, with operands described as nnspec's tensors."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

from nnspec.model.dtypes import LiteRtType
from tests.support.nnapi import operand

RESOURCE = LiteRtType.RESOURCE
PADDING = {1: schema.Padding.SAME, 2: schema.Padding.VALID}
"""By NNAPI's code. The codes of activations are the same in both."""


def _table(kind, **fields):
    table = getattr(schema, f"{kind}T")()
    assert set(fields) <= set(vars(table)), f"{kind} has no field among {list(fields)}"
    vars(table).update(fields)
    return table


def is_state(source):
    return source.name == "state"


def _tensor(source, buffer):
    quantization = source.quantization
    scales = list(quantization.channel_scales or filter(None, [quantization.scale]))
    parameters = _table(
        "QuantizationParameters",
        scale=scales,
        zeroPoint=list(quantization.channel_zero_points) or [source.zero_point] * len(scales),
        quantizedDimension=quantization.channel_axis or 0,
    )
    return _table(
        "Tensor",
        shape=list(source.shape),
        type=getattr(schema.TensorType, "RESOURCE" if source.dtype is RESOURCE else source.dtype.storage.name.upper()),
        buffer=buffer,
        isVariable=is_state(source),
        hasRank=True,
        name=source.name,
        quantization=parameters if scales else None,
    )


def model(operations, tensors=(), outputs=None, changed=lambda model: None):
    """The bytes of a model. Each operation comes from `call`. What is not constant or computed is an input."""
    named = (each for operation in operations for each in (*operation.reads, *operation.writes, *operation.between))
    tensors = [each for each in dict.fromkeys((*tensors, *named)) if not each.omitted]
    computed = [each for operation in operations for each in (*operation.writes, *operation.between)]
    inputs = [each for each in tensors if each.data is None and each not in computed and not is_state(each)]
    constants = [b"" if each.data is None or is_state(each) else each.data.tobytes() for each in tensors]

    def numbers(chosen):
        return [-1 if each.omitted else tensors.index(each) for each in chosen]

    for at, operation in enumerate(operations):
        vars(operation).update(opcodeIndex=at, inputs=numbers(operation.reads), outputs=numbers(operation.writes))
        operation.intermediates = numbers(operation.between)
    graph = _table(
        "SubGraph",
        tensors=[_tensor(each, at + 1) for at, each in enumerate(tensors)],
        operators=list(operations),
        inputs=numbers(inputs),
        outputs=numbers(operations[-1].writes if outputs is None else outputs),
    )
    whole = _table(
        "Model",
        version=3,
        operatorCodes=[operation.code for operation in operations],
        subgraphs=[graph],
        buffers=[_table("Buffer", data=np.frombuffer(data, np.uint8) if data else None) for data in (b"", *constants)],
    )
    return _packed(whole, changed)


def with_subgraphs(*parts):
    """A change that appends the first subgraph of each of these models."""

    def change(whole):
        for content in parts:
            part = schema.ModelT.InitFromPackedBuf(content, 0)
            for each in part.subgraphs[0].tensors:
                each.buffer += len(whole.buffers)
            for each in part.subgraphs[0].operators:
                each.opcodeIndex += len(whole.operatorCodes)
            for name in ("subgraphs", "buffers", "operatorCodes"):
                getattr(whole, name).extend(getattr(part, name))

    return change


def rewritten(content, changed):
    return _packed(schema.ModelT.InitFromPackedBuf(content, 0), changed)


def damaged(content, random):
    """With a few bytes or whole numbers changed, or cut short."""
    data = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 5])):
        at = random.randrange(8, len(data) - 4)
        if random.random() < 0.5:
            data[at] = random.randrange(256)
        else:
            number = random.choice([-1, 0, 1, 2, 3, 5, 64, -(2**31), 2**31 - 1])
            data[at & ~3 : (at & ~3) + 4] = number.to_bytes(4, "little", signed=True)
    return bytes(data[: random.randrange(8, len(data))] if random.random() < 0.03 else data)


def _packed(whole, changed):
    changed(whole)
    builder = flatbuffers.Builder()
    builder.Finish(whole.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def call(operator, *inputs, out, options=None, between=(), custom=None, **fields):
    """`options` names the operator's table of `fields`. An input named "state" is a variable that starts at 0."""
    operation = _table("Operator")
    if options:
        operation.builtinOptions = _table(f"{options}Options", **fields)
        operation.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
    code = getattr(schema.BuiltinOperator, "CUSTOM" if custom else operator)
    operation.code = _table(
        "OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127), version=1 + (operator == "BROADCAST_TO")
    )
    if custom:
        operation.code.customCode, operation.customOptions = operator, list(flexbuffers.Dumps(custom))
    operation.reads, operation.between = list(map(operand, inputs)), between
    operation.writes = out if isinstance(out, list) else [out]
    return operation


def interpreter(content):
    return Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)


def results(content, inputs=()):
    """What the reference kernels make of these inputs, whose shapes the model takes."""
    litert = interpreter(content)
    for detail, values in zip(litert.get_input_details(), inputs, strict=True):
        if values.size != np.prod(detail["shape"]):
            litert.resize_tensor_input(detail["index"], values.shape)
    litert.allocate_tensors()
    return invoked(litert, inputs)


def invoked(litert, inputs):
    """One more run of an interpreter, which keeps its state."""
    for detail, values in zip(litert.get_input_details(), inputs, strict=True):
        litert.set_tensor(detail["index"], values.reshape(detail["shape"]))
    litert.invoke()
    return [litert.get_tensor(detail["index"]) for detail in litert.get_output_details()]


def run(operator, *inputs, out, **settings):
    """One operator on constants."""
    values = results(model([call(operator, *inputs, out=out, **settings)]))
    return values if isinstance(out, list) else values[0]
