// IREE 3.14.0 cannot translate a REVERSE of this SLICE to LLVM.
func.func @main(%x: tensor<5x5x4xi8>) -> tensor<1x4x1xi8> {
  %start = "tosa.const_shape"() <{values = dense<[0, 0, 1]> : tensor<3xindex>}> : () -> !tosa.shape<3>
  %size = "tosa.const_shape"() <{values = dense<[1, 4, 1]> : tensor<3xindex>}> : () -> !tosa.shape<3>
  %part = "tosa.slice"(%x, %start, %size) : (tensor<5x5x4xi8>, !tosa.shape<3>, !tosa.shape<3>) -> tensor<1x4x1xi8>
  %y = "tosa.reverse"(%part) <{axis = 1 : i32}> : (tensor<1x4x1xi8>) -> tensor<1x4x1xi8>
  return %y : tensor<1x4x1xi8>
}
