// Vela 5.2.0 refuses a loop whose body returns one of its inputs.
func.func @main(%x: tensor<2xi32>) -> (tensor<1xi32>, tensor<2xi32>) {
  %zero = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %y:2 = "tosa.while_loop"(%zero, %x) ({
  ^bb0(%i: tensor<1xi32>, %a: tensor<2xi32>):
    %three = "tosa.const"() <{values = dense<3> : tensor<1xi32>}> : () -> tensor<1xi32>
    %more = "tosa.greater"(%three, %i) : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
    "tosa.yield"(%more) : (tensor<1xi1>) -> ()
  }, {
  ^bb0(%j: tensor<1xi32>, %b: tensor<2xi32>):
    %one = "tosa.const"() <{values = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
    %next = "tosa.add"(%j, %one) : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
    "tosa.yield"(%next, %b) : (tensor<1xi32>, tensor<2xi32>) -> ()
  }) : (tensor<1xi32>, tensor<2xi32>) -> (tensor<1xi32>, tensor<2xi32>)
  return %y#0, %y#1 : tensor<1xi32>, tensor<2xi32>
}
