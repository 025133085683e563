// IREE 3.14.0 cannot compile these four operations together.
"builtin.module"() ({
  "func.func"() <{
    sym_name = "main",
    function_type = (tensor<1x1x1x1xi8>) -> (tensor<1x2x1x2xi8>),
    arg_attrs = [{tosa.tensor_name = "input-0"}],
    res_attrs = [{tosa.tensor_name = "result-0"}]
  }> ({
  ^bb0(%0: tensor<1x1x1x1xi8>):
    %1 = "tosa.const"() <{values = dense<[[[[0]]]]> : tensor<1x1x1x1xi8>}> : () -> (tensor<1x1x1x1xi8>)
    %2 = "tosa.const"() <{values = dense<[0]> : tensor<1xi32>}> : () -> (tensor<1xi32>)
    %3 = "tosa.const"() <{values = dense<[0]> : tensor<1xi8>}> : () -> (tensor<1xi8>)
    %4 = "tosa.transpose_conv2d"(%0, %1, %2, %3, %3) <{acc_type = i32, local_bound = false, out_pad = array<i64: 0, 1, 0, 0>, stride = array<i64: 1, 1>}> : (tensor<1x1x1x1xi8>, tensor<1x1x1x1xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> (tensor<1x2x1x1xi32>)
    %5 = "tosa.const"() <{values = dense<[1796031533]> : tensor<1xi32>}> : () -> (tensor<1xi32>)
    %6 = "tosa.const"() <{values = dense<[34]> : tensor<1xi8>}> : () -> (tensor<1xi8>)
    %7 = "tosa.const"() <{values = dense<[-11]> : tensor<1xi8>}> : () -> (tensor<1xi8>)
    %8 = "tosa.rescale"(%4, %5, %6, %2, %7) <{input_unsigned = false, output_unsigned = false, per_channel = false, rounding_mode = #tosa.rounding_mode<DOUBLE_ROUND>, scale32 = true}> : (tensor<1x2x1x1xi32>, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi8>) -> (tensor<1x2x1x1xi8>)
    %9 = "tosa.const_shape"() <{values = dense<[0, 0, 0, 0, 0, 0, 0, 1]> : tensor<8xindex>}> : () -> (!tosa.shape<8>)
    %10 = "tosa.pad"(%8, %9, %7) : (tensor<1x2x1x1xi8>, !tosa.shape<8>, tensor<1xi8>) -> (tensor<1x2x1x2xi8>)
    %11 = "tosa.max_pool2d"(%10) <{kernel = array<i64: 2, 1>, nan_mode = #tosa.nan_mode<PROPAGATE>, pad = array<i64: 0, 1, 0, 0>, stride = array<i64: 1, 1>}> : (tensor<1x2x1x2xi8>) -> (tensor<1x2x1x2xi8>)
    "func.return"(%11) : (tensor<1x2x1x2xi8>) -> ()
  }) : () -> ()
}) {
  tosa.target_env = #tosa.target_env<
    specification_version = "1.0",
    level = "none",
    profiles = [pro_int],
    extensions = [doubleround]
  >
} : () -> ()
