// IREE 3.14.0 refuses a condition of shape [1], which TOSA 1.0 allows.
func.func @main(%condition: tensor<1xi1>, %x: tensor<2xi32>) -> tensor<2xi32> {
  %y = "tosa.cond_if"(%condition, %x) ({
  ^bb0(%a: tensor<2xi32>):
    %twice = "tosa.add"(%a, %a) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
    "tosa.yield"(%twice) : (tensor<2xi32>) -> ()
  }, {
  ^bb0(%b: tensor<2xi32>):
    %size = "tosa.abs"(%b) : (tensor<2xi32>) -> tensor<2xi32>
    "tosa.yield"(%size) : (tensor<2xi32>) -> ()
  }) : (tensor<1xi1>, tensor<2xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}
