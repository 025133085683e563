// IREE 3.14.0 zero-extends an INT48 constant. The result is 32767, and should be -12444.
"builtin.module"() ({
  "func.func"() <{
    sym_name = "main",
    function_type = (tensor<1x1x1x1xi16>) -> (tensor<1x1x1x1xi16>),
    arg_attrs = [{tosa.tensor_name = "input-0"}],
    res_attrs = [{tosa.tensor_name = "result-0"}]
  }> ({
  ^bb0(%0: tensor<1x1x1x1xi16>):
    %1 = "tosa.const"() <{values = dense<[[[[0]]]]> : tensor<1x1x1x1xi8>}> : () -> (tensor<1x1x1x1xi8>)
    %2 = "tosa.const"() <{values = dense<[-208779047064]> : tensor<1xi48>}> : () -> (tensor<1xi48>)
    %3 = "tosa.const"() <{values = dense<[0]> : tensor<1xi16>}> : () -> (tensor<1xi16>)
    %4 = "tosa.const"() <{values = dense<[0]> : tensor<1xi8>}> : () -> (tensor<1xi8>)
    %5 = "tosa.conv2d"(%0, %1, %2, %3, %4) <{acc_type = i48, dilation = array<i64: 1, 1>, local_bound = false, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}> : (tensor<1x1x1x1xi16>, tensor<1x1x1x1xi8>, tensor<1xi48>, tensor<1xi16>, tensor<1xi8>) -> (tensor<1x1x1x1xi48>)
    %6 = "tosa.const"() <{values = dense<[32767]> : tensor<1xi16>}> : () -> (tensor<1xi16>)
    %7 = "tosa.const"() <{values = dense<[39]> : tensor<1xi8>}> : () -> (tensor<1xi8>)
    %8 = "tosa.const"() <{values = dense<[0]> : tensor<1xi48>}> : () -> (tensor<1xi48>)
    %9 = "tosa.rescale"(%5, %6, %7, %8, %3) <{input_unsigned = false, output_unsigned = false, per_channel = false, rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>, scale32 = false}> : (tensor<1x1x1x1xi48>, tensor<1xi16>, tensor<1xi8>, tensor<1xi48>, tensor<1xi16>) -> (tensor<1x1x1x1xi16>)
    "func.return"(%9) : (tensor<1x1x1x1xi16>) -> ()
  }) : () -> ()
}) {
  tosa.target_env = #tosa.target_env<
    specification_version = "1.0",
    level = "none",
    profiles = [pro_int],
    extensions = [int16]
  >
} : () -> ()
