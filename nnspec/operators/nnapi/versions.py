"""NNAPI's versions, and the one that each type of operand came with."""

from nnspec.model.dtypes import DType, NnapiType
from nnspec.model.graph import Tensor

VERSIONS = ("V1_0", "V1_1", "V1_2", "V1_3", "AIDL_V1", "AIDL_V2", "AIDL_V3")

_FIRST_TYPES = (
    "INT32",
    "UINT32",
    "FLOAT32",
    "TENSOR_INT32",
    "TENSOR_FLOAT32",
    "TENSOR_QUANT8_ASYMM",
    "TENSOR_OEM_BYTE",
)
_SINCE: dict[DType, str] = {
    **{NnapiType[name]: "V1_0" for name in _FIRST_TYPES},
    NnapiType.TENSOR_QUANT8_ASYMM_SIGNED: "V1_3",
    NnapiType.SUBGRAPH: "V1_3",
}


def version_of(tensor: Tensor) -> str:
    """Before 1.2 every tensor had to give its rank."""
    since = _SINCE.get(tensor.dtype, "V1_2")
    return "V1_2" if since == "V1_0" and not tensor.shape and tensor.dtype.name.startswith("TENSOR_") else since
