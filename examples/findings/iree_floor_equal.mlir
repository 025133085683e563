// IREE 3.14.0 fails to link a test for whole numbers: its code calls truncf, which its library lacks.
func.func @main(%x: tensor<1xf32>) -> tensor<1xi1> {
  %below = "tosa.floor"(%x) : (tensor<1xf32>) -> tensor<1xf32>
  %is_whole = "tosa.equal"(%below, %x) : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xi1>
  return %is_whole : tensor<1xi1>
}
