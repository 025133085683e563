# Random operands, with the answers of Android 13's CPU executor.


# quantized_lstm_a

x012 = Input("x012", ("TENSOR_QUANT8_ASYMM_SIGNED", [4, 1], 0.0078125, 33))
c160 = Parameter("c160", ("TENSOR_QUANT8_SYMM", [0], 1.0, 0), None)
c241 = Parameter("c241", ("TENSOR_QUANT8_SYMM", [3, 1], 0.0040724, 0), [86, -83, 34])
c312 = Parameter("c312", ("TENSOR_QUANT8_SYMM", [3, 1], 0.0037272, 0), [-10, 46, -117])
c412 = Parameter("c412", ("TENSOR_QUANT8_SYMM", [3, 1], 0.0024678, 0), [-93, 87, 43])
c512 = Parameter("c512", ("TENSOR_QUANT8_SYMM", [0], 1.0, 0), None)
c612 = Parameter("c612", ("TENSOR_QUANT8_SYMM", [3, 3], 0.0046746, 0), [-38, -114, 70, -73, -94, 65, -63, -64, 41])
c712 = Parameter("c712", ("TENSOR_QUANT8_SYMM", [3, 3], 0.004379, 0), [80, -24, 87, 65, -57, -6, 14, -30, -105])
c812 = Parameter("c812", ("TENSOR_QUANT8_SYMM", [3, 3], 0.0022709, 0), [42, 0, -113, -115, 119, 90, 123, -55, -70])
c912 = Parameter("c912", ("TENSOR_QUANT16_SYMM", [0], 1.0, 0), None)
c1012 = Parameter("c1012", ("TENSOR_QUANT16_SYMM", [0], 1.0, 0), None)
c1115 = Parameter("c1115", ("TENSOR_QUANT16_SYMM", [0], 1.0, 0), None)
c1213 = Parameter("c1213", ("TENSOR_INT32", [0]), None)
c1312 = Parameter("c1312", ("TENSOR_INT32", [3]), [6596190, 5654674, -256618])
c1412 = Parameter("c1412", ("TENSOR_INT32", [3]), [-7947811, -1492092, 3974057])
c1512 = Parameter("c1512", ("TENSOR_INT32", [3]), [-9938816, 3193407, 7286843])
c1612 = Parameter("c1612", ("TENSOR_QUANT8_SYMM", [0], 1.0, 0), None)
c1712 = Parameter("c1712", ("TENSOR_INT32", [0]), None)
x1812 = Input("x1812", ("TENSOR_QUANT8_ASYMM_SIGNED", [4, 3], 0.01, 9))
x1912 = Input("x1912", ("TENSOR_QUANT16_SYMM", [4, 3], 0.000244140625, 0))
c2012 = Parameter("c2012", ("TENSOR_QUANT16_SYMM", [0], 1.0, 0), None)
c2113 = Parameter("c2113", ("TENSOR_QUANT16_SYMM", [3], 0.00019919, 0), [25213, 32487, -11165])
c2212 = Parameter("c2212", ("TENSOR_QUANT16_SYMM", [3], 2.3369e-05, 0), [2231, -8579, -24303])
c2312 = Parameter("c2312", ("TENSOR_QUANT16_SYMM", [3], 0.00017986, 0), [-20635, 28651, -28173])
y012 = Output("y012", ("TENSOR_QUANT8_ASYMM_SIGNED", [4, 3], 0.01, 9))
y112 = Output("y112", ("TENSOR_QUANT16_SYMM", [4, 3], 0.000244140625, 0))
y212 = Output("y212", ("TENSOR_QUANT8_ASYMM_SIGNED", [4, 3], 0.01, 9))

model = Model()
model.Operation("QUANTIZED_LSTM", x012, c160, c241, c312, c412, c512, c612, c712, c812, c912, c1012, c1115, c1213, c1312, c1412, c1512, c1612, c1712, x1812, x1912, c2012, c2113, c2212, c2312, 0.5, 0.0, 0.0056133, 0.00061641, 0.0043291, 0.0023827, 9, 0.01).To(y012, y112, y212)
model.IntroducedIn("V1_3")

Example({
    x012: [-70, 120, -103, -128],
    x1812: [21, -124, 3, 75, -75, -120, -53, 25, 23, 8, -84, -56],
    x1912: [-628, -1329, -1174, 2218, 1730, 421, -2367, -432, -2374, -2304, -2391, 2043],
    y012: [-9, -9, -14, -7, -9, -9, -9, -18, -55, -9, -9, 1],
    y112: [-806, -1329, -1311, 2048, -827, -384, -805, -432, -2048, -961, -2048, 875],
    y212: [-9, -9, -14, -7, -9, -9, -9, -18, -55, -9, -9, 1],
}, name="quantized_lstm_a").DisableLifeTimeVariation()


# quantized_lstm_b

x01 = Input("x01", ("TENSOR_QUANT8_ASYMM_SIGNED", [2, 1], 0.01, -12))
c18 = Parameter("c18", ("TENSOR_QUANT8_SYMM", [4, 1], 0.0035511, 0), [97, 9, -108, 86])
c24 = Parameter("c24", ("TENSOR_QUANT8_SYMM", [4, 1], 0.0028028, 0), [27, -9, -74, 23])
c31 = Parameter("c31", ("TENSOR_QUANT8_SYMM", [4, 1], 0.0069602, 0), [66, 21, -16, 118])
c41 = Parameter("c41", ("TENSOR_QUANT8_SYMM", [4, 1], 0.0080016, 0), [-82, -32, -10, 32])
c51 = Parameter("c51", ("TENSOR_QUANT8_SYMM", [4, 3], 0.004049, 0), [69, 37, 69, 51, 100, -15, -103, 56, -15, -20, -68, 59])
c61 = Parameter("c61", ("TENSOR_QUANT8_SYMM", [4, 3], 0.0055663, 0), [-7, 4, 0, -31, -125, 23, 88, 19, 101, -118, -61, 49])
c71 = Parameter("c71", ("TENSOR_QUANT8_SYMM", [4, 3], 0.0039474, 0), [-108, -31, -95, -85, 40, -123, -53, 101, -27, -13, 119, -6])
c81 = Parameter("c81", ("TENSOR_QUANT8_SYMM", [4, 3], 0.0023103, 0), [-121, 84, -104, -101, -19, -18, -99, 121, -122, -81, 92, -94])
c91 = Parameter("c91", ("TENSOR_QUANT16_SYMM", [0], 1.0, 0), None)
c101 = Parameter("c101", ("TENSOR_QUANT16_SYMM", [0], 1.0, 0), None)
c111 = Parameter("c111", ("TENSOR_QUANT16_SYMM", [0], 1.0, 0), None)
c121 = Parameter("c121", ("TENSOR_INT32", [4]), [-3489427, 5113022, -7388981, 4484116])
c131 = Parameter("c131", ("TENSOR_INT32", [4]), [-4000439, 5698702, 4800285, 8102979])
c141 = Parameter("c141", ("TENSOR_INT32", [4]), [-3493320, -8967425, -7133506, -3605367])
c151 = Parameter("c151", ("TENSOR_INT32", [4]), [-1500046, -2835636, 6226480, -8345758])
c161 = Parameter("c161", ("TENSOR_QUANT8_SYMM", [3, 4], 0.0090425, 0), [106, 87, 111, 16, -24, 80, 75, 26, 68, -117, 68, -9])
c171 = Parameter("c171", ("TENSOR_INT32", [3]), [-3124, 2248, 3620])
x181 = Input("x181", ("TENSOR_QUANT8_ASYMM_SIGNED", [2, 3], 0.01, 12))
x191 = Input("x191", ("TENSOR_QUANT16_SYMM", [2, 4], 0.000244140625, 0))
c201 = Parameter("c201", ("TENSOR_QUANT16_SYMM", [4], 4.3412e-05, 0), [-20519, 6669, -25181, -30189])
c211 = Parameter("c211", ("TENSOR_QUANT16_SYMM", [4], 3.28e-05, 0), [-11383, 29422, 10731, 29121])
c221 = Parameter("c221", ("TENSOR_QUANT16_SYMM", [4], 2.8327e-05, 0), [-20580, -25205, -25450, 1266])
c231 = Parameter("c231", ("TENSOR_QUANT16_SYMM", [4], 5.2608e-05, 0), [11402, -4833, 25805, -24217])
y01 = Output("y01", ("TENSOR_QUANT8_ASYMM_SIGNED", [2, 3], 0.01, 12))
y11 = Output("y11", ("TENSOR_QUANT16_SYMM", [2, 4], 0.000244140625, 0))
y21 = Output("y21", ("TENSOR_QUANT8_ASYMM_SIGNED", [2, 3], 0.01, 12))

model = Model()
model.Operation("QUANTIZED_LSTM", x01, c18, c24, c31, c41, c51, c61, c71, c81, c91, c101, c111, c121, c131, c141, c151, c161, c171, x181, x191, c201, c211, c221, c231, 0.0, 0.0, 0.0092326, 0.00043169, 0.0016292, 0.0022046, 20, 0.01).To(y01, y11, y21)
model.IntroducedIn("V1_3")

Example({
    x01: [35, 28],
    x181: [65, -3, -81, -32, -91, 26],
    x191: [1605, 1984, 2499, -879, -444, -2326, -2218, 1965],
    y01: [37, 69, 79, -39, 25, 59],
    y11: [-102, -42, 3804, -422, -1711, -2254, 289, 1404],
    y21: [37, 69, 79, -39, 25, 59],
}, name="quantized_lstm_b").DisableLifeTimeVariation()


# quantized_16bit_lstm_a

x08 = Input("x08", ("TENSOR_QUANT8_ASYMM", [3, 1], 0.0078125, 128))
c110 = Parameter("c110", ("TENSOR_QUANT8_ASYMM", [4, 1], 0.001235, 121), [10, 219, 171, 202])
c28 = Parameter("c28", ("TENSOR_QUANT8_ASYMM", [4, 1], 0.001235, 121), [169, 115, 237, 115])
c38 = Parameter("c38", ("TENSOR_QUANT8_ASYMM", [4, 1], 0.001235, 121), [85, 118, 105, 108])
c48 = Parameter("c48", ("TENSOR_QUANT8_ASYMM", [4, 1], 0.001235, 121), [139, 209, 168, 165])
c58 = Parameter("c58", ("TENSOR_QUANT8_ASYMM", [4, 4], 0.001235, 121), [221, 214, 116, 254, 3, 76, 27, 246, 176, 159, 171, 74, 91, 167, 93, 218])
c68 = Parameter("c68", ("TENSOR_QUANT8_ASYMM", [4, 4], 0.001235, 121), [6, 116, 57, 250, 229, 13, 69, 124, 228, 173, 230, 25, 172, 230, 226, 12])
c78 = Parameter("c78", ("TENSOR_QUANT8_ASYMM", [4, 4], 0.001235, 121), [130, 170, 131, 233, 95, 154, 19, 246, 36, 133, 82, 38, 2, 115, 15, 64])
c88 = Parameter("c88", ("TENSOR_QUANT8_ASYMM", [4, 4], 0.001235, 121), [144, 108, 51, 227, 205, 3, 169, 63, 183, 229, 208, 115, 113, 70, 38, 86])
c98 = Parameter("c98", ("TENSOR_INT32", [4], 9.648437e-06, 0), [2737, -2006, -6444, -8765])
c108 = Parameter("c108", ("TENSOR_INT32", [4], 9.648437e-06, 0), [3060, 2968, 4740, -2283])
c118 = Parameter("c118", ("TENSOR_INT32", [4], 9.648437e-06, 0), [-5186, 6005, 6140, -7882])
c128 = Parameter("c128", ("TENSOR_INT32", [4], 9.648437e-06, 0), [-7151, -7683, 4085, -5695])
x138 = Input("x138", ("TENSOR_QUANT16_SYMM", [3, 4], 0.00048828125, 0))
x148 = Input("x148", ("TENSOR_QUANT8_ASYMM", [3, 4], 0.0078125, 128))
y08 = Output("y08", ("TENSOR_QUANT16_SYMM", [3, 4], 0.00048828125, 0))
y18 = Output("y18", ("TENSOR_QUANT8_ASYMM", [3, 4], 0.0078125, 128))

model = Model()
model.Operation("QUANTIZED_16BIT_LSTM", x08, c110, c28, c38, c48, c58, c68, c78, c88, c98, c108, c118, c128, x138, x148).To(y08, y18)
model.IntroducedIn("V1_3")

Example({
    x08: [89, 130, 107],
    x138: [
        -20357, -28925, 18279, -21432, 29840, 27865, 27776, 2366, 14944, 1900, 16232, -15545
    ],
    x148: [109, 165, 92, 159, 4, 132, 55, 29, 162, 2, 210, 246],
    y08: [-10385, -14385, 9706, -10831, 13980, 14990, 13626, 1124, 8532, 1302, 8014, -6912],
    y18: [68, 65, 193, 65, 187, 193, 188, 160, 196, 162, 192, 62],
}, name="quantized_16bit_lstm_a").DisableLifeTimeVariation()


# quantized_16bit_lstm_b

x06 = Input("x06", ("TENSOR_QUANT8_ASYMM", [2, 1], 0.0078125, 128))
c18 = Parameter("c18", ("TENSOR_QUANT8_ASYMM", [5, 1], 0.003921569, 111), [174, 111, 38, 114, 254])
c26 = Parameter("c26", ("TENSOR_QUANT8_ASYMM", [5, 1], 0.003921569, 111), [182, 222, 218, 188, 118])
c36 = Parameter("c36", ("TENSOR_QUANT8_ASYMM", [5, 1], 0.003921569, 111), [180, 5, 118, 52, 18])
c46 = Parameter("c46", ("TENSOR_QUANT8_ASYMM", [5, 1], 0.003921569, 111), [184, 73, 171, 200, 158])
c56 = Parameter("c56", ("TENSOR_QUANT8_ASYMM", [5, 5], 0.003921569, 111), [
    53, 28, 142, 221, 110, 8, 194, 178, 7, 248, 219, 45, 120, 37, 240, 18, 191, 235, 87, 44, 16, 214, 247, 30,
    218
])
c66 = Parameter("c66", ("TENSOR_QUANT8_ASYMM", [5, 5], 0.003921569, 111), [
    143, 216, 197, 30, 235, 129, 89, 25, 181, 145, 20, 247, 122, 207, 229, 216, 198, 216, 134, 203, 157, 196,
    172, 105, 172
])
c76 = Parameter("c76", ("TENSOR_QUANT8_ASYMM", [5, 5], 0.003921569, 111), [
    76, 99, 82, 90, 131, 230, 87, 22, 7, 241, 228, 86, 111, 179, 163, 230, 209, 54, 190, 222, 175, 245, 30,
    164, 46
])
c86 = Parameter("c86", ("TENSOR_QUANT8_ASYMM", [5, 5], 0.003921569, 111), [
    62, 35, 42, 253, 137, 99, 140, 71, 226, 222, 162, 253, 123, 86, 188, 5, 96, 219, 137, 53, 109, 159, 78,
    66, 213
])
c96 = Parameter("c96", ("TENSOR_INT32", [5], 3.0637257e-05, 0), [7086, 1659, 8057, -1112, 1034])
c106 = Parameter("c106", ("TENSOR_INT32", [5], 3.0637257e-05, 0), [-6481, -7839, -2633, 6609, -1632])
c116 = Parameter("c116", ("TENSOR_INT32", [5], 3.0637257e-05, 0), [7422, 5874, -5379, -5063, -5212])
c126 = Parameter("c126", ("TENSOR_INT32", [5], 3.0637257e-05, 0), [5845, 615, -8198, -1617, 5825])
x136 = Input("x136", ("TENSOR_QUANT16_SYMM", [2, 5], 0.00048828125, 0))
x146 = Input("x146", ("TENSOR_QUANT8_ASYMM", [2, 5], 0.0078125, 128))
y06 = Output("y06", ("TENSOR_QUANT16_SYMM", [2, 5], 0.00048828125, 0))
y16 = Output("y16", ("TENSOR_QUANT8_ASYMM", [2, 5], 0.0078125, 128))

model = Model()
model.Operation("QUANTIZED_16BIT_LSTM", x06, c18, c26, c36, c46, c56, c66, c76, c86, c96, c106, c116, c126, x136, x146).To(y06, y16)
model.IntroducedIn("V1_3")

Example({
    x06: [106, 92],
    x136: [-71, -23271, 3147, -27515, -32438, -14887, -21355, 26473, 22022, -13129],
    x146: [54, 82, 187, 213, 20, 249, 164, 203, 138, 140],
    y06: [103, -9613, 1472, -12292, -14434, -7721, -9915, 18261, 14646, -7194],
    y16: [132, 44, 155, 80, 59, 57, 52, 199, 199, 56],
}, name="quantized_16bit_lstm_b").DisableLifeTimeVariation()


# box_with_nms_limit_a

x05 = Input("x05", ("TENSOR_QUANT8_ASYMM", [4, 3], 0.003921569, 20))
x15 = Input("x15", ("TENSOR_QUANT16_ASYMM", [4, 12], 0.125, 0))
x25 = Input("x25", ("TENSOR_INT32", [4]))
y05 = Output("y05", ("TENSOR_QUANT8_ASYMM", [5], 0.003921569, 20))
y15 = Output("y15", ("TENSOR_QUANT16_ASYMM", [5, 4], 0.125, 0))
y25 = Output("y25", ("TENSOR_INT32", [5]))
y35 = Output("y35", ("TENSOR_INT32", [5]))

model = Model()
model.Operation("BOX_WITH_NMS_LIMIT", x05, x15, x25, 0.3, 8, 1, 0.6, 0.5, 0.1).To(y05, y15, y25, y35)
model.IntroducedIn("V1_3")

Example({
    x05: [28, 210, 196, 194, 92, 79, 21, 38, 147, 227, 172, 122],
    x15: [
        81, 40, 231, 182, 18, 16, 159, 189, 33, 31, 173, 146, 124, 46, 237, 197, 1, 11, 232, 239, 29, 11, 127,
        218, 12, 45, 205, 168, 72, 122, 214, 225, 68, 49, 215, 199, 24, 73, 225, 200, 32, 61, 214, 235, 128, 29,
        227, 135
    ],
    x25: [0, 0, 1, 1],
    y05: [210, 196, 172, 147, 122],
    y15: [
        18, 16, 159, 189, 33, 31, 173, 146, 32, 61, 214, 235, 68, 49, 215, 199, 128, 29, 227, 135
    ],
    y25: [1, 2, 1, 2, 2],
    y35: [0, 0, 1, 1, 1],
}, name="box_with_nms_limit_a").DisableLifeTimeVariation()


# axis_aligned_bbox_transform_a

x08 = Input("x08", ("TENSOR_QUANT16_ASYMM", [4, 4], 0.125, 0))
x18 = Input("x18", ("TENSOR_QUANT8_ASYMM", [4, 12], 0.0043623, 111))
x28 = Input("x28", ("TENSOR_INT32", [4]))
x38 = Input("x38", ("TENSOR_QUANT16_ASYMM", [3, 2], 0.125, 0))
y08 = Output("y08", ("TENSOR_QUANT16_ASYMM", [4, 12], 0.125, 0))

model = Model()
model.Operation("AXIS_ALIGNED_BBOX_TRANSFORM", x08, x18, x28, x38).To(y08)
model.IntroducedIn("V1_3")

Example({
    x08: [
        532, 338, 1275, 1898, 176, 1363, 1569, 3494, 2946, 712, 3283, 1126, 2456, 1954, 3492, 3638
    ],
    x18: [
        7, 49, 198, 23, 8, 166, 212, 119, 231, 125, 252, 63, 62, 224, 137, 65, 116, 149, 26, 194, 230, 73, 115,
        203, 48, 110, 156, 250, 167, 66, 135, 137, 51, 249, 139, 79, 0, 74, 100, 255, 249, 166, 27, 23, 133, 66,
        22, 204
    ],
    x28: [0, 1, 1, 1],
    x38: [3960, 4550, 5265, 5386, 3000, 3382],
    y08: [
        23, 165, 1109, 1227, 0, 685, 1147, 2300, 605, 581, 1980, 1846, 0, 2607, 1355, 4351, 422, 1251, 1384, 4312,
        887, 484, 2304, 3667, 2817, 538, 3227, 1297, 3010, 606, 3384, 1070, 2836, 988, 3217, 1348, 1979, 946,
        2966, 4102, 3239, 2626, 3957, 3774, 2722, 1202, 3425, 3729
    ],
}, name="axis_aligned_bbox_transform_a").DisableLifeTimeVariation()


# generate_proposals_a

x011 = Input("x011", ("TENSOR_QUANT8_ASYMM_SIGNED", [1, 2, 4, 1], 0.0055815, -128))
x111 = Input("x111", ("TENSOR_QUANT8_ASYMM_SIGNED", [1, 2, 4, 4], 0.0023664, -9))
x211 = Input("x211", ("TENSOR_QUANT16_SYMM", [1, 4], 0.125, 0))
x311 = Input("x311", ("TENSOR_QUANT16_ASYMM", [1, 2], 0.125, 0))
y011 = Output("y011", ("TENSOR_QUANT8_ASYMM_SIGNED", [6], 0.0055815, -128))
y111 = Output("y111", ("TENSOR_QUANT16_ASYMM", [6, 4], 0.125, 0))
y211 = Output("y211", ("TENSOR_INT32", [6]))

model = Model()
model.Operation("GENERATE_PROPOSALS", x011, x111, x211, x311, 6.5, 8.0, 0, -1, 0.3, 4.0, False).To(y011, y111, y211)
model.IntroducedIn("V1_3")

Example({
    x011: [61, -12, 3, 84, 93, 14, -21, -127],
    x111: [
        -57, -21, -88, -17, -44, -118, 56, -71, -6, 40, 35, 79, 57, -35, -19, -17, -40, -35, 8, 48, 106, -74, 93,
        22, -105, 11, -118, 96, 38, 85, -1, -5
    ],
    x211: [-17, -5, 38, 100],
    x311: [194, 444],
    y011: [93, 84, 14, 3, -12, -127],
    y111: [
        0, 33, 35, 153, 184, 0, 238, 93, 54, 27, 124, 140, 108, 0, 169, 124, 38, 0, 102, 66, 181, 70, 237, 176
    ],
    y211: [0, 0, 0, 0, 0, 0],
}, name="generate_proposals_a").DisableLifeTimeVariation()


# heatmap_max_keypoint_a

x05 = Input("x05", ("TENSOR_QUANT8_ASYMM", [2, 2, 2, 4], 0.3, 127))
x15 = Input("x15", ("TENSOR_QUANT16_ASYMM", [2, 4], 0.125, 0))
y05 = Output("y05", ("TENSOR_QUANT8_ASYMM", [2, 4], 0.75, 155))
y15 = Output("y15", ("TENSOR_QUANT16_ASYMM", [2, 4, 2], 0.125, 0))

model = Model()
model.Operation("HEATMAP_MAX_KEYPOINT", x05, x15, False).To(y05, y15)
model.IntroducedIn("V1_3")

Example({
    x05: [
        155, 9, 42, 236, 141, 207, 45, 25, 172, 108, 221, 52, 101, 168, 66, 241, 117, 240, 180, 73, 133, 36, 215,
        250, 59, 87, 179, 248, 132, 182, 155, 72
    ],
    x15: [353, 878, 1567, 886, 171, 1077, 2058, 1935],
    y05: [173, 187, 193, 201, 157, 200, 190, 204],
    y15: [
        657, 884, 1264, 880, 657, 884, 1264, 884, 1586, 1292, 643, 1292, 1586, 1292, 1586, 1292
    ],
}, name="heatmap_max_keypoint_a").DisableLifeTimeVariation()


# roi_align_a

x07 = Input("x07", ("TENSOR_QUANT8_ASYMM", [1, 3, 4, 1], 0.044241, 217))
x17 = Input("x17", ("TENSOR_QUANT16_ASYMM", [3, 4], 0.125, 0))
x27 = Input("x27", ("TENSOR_INT32", [3]))
y07 = Output("y07", ("TENSOR_QUANT8_ASYMM", [3, 4, 2, 1], 0.07316, 130))

model = Model()
model.Operation("ROI_ALIGN", x07, x17, x27, 4, 2, 16.0, 0.5, 0, 0, False).To(y07)
model.IntroducedIn("V1_3")

Example({
    x07: [226, 215, 49, 209, 16, 20, 55, 1, 227, 244, 157, 150],
    x17: [8, 41, 14, 155, 11, 212, 11, 243, 2, 78, 4, 141],
    x27: [0, 0, 0],
    y07: [
        45, 69, 33, 38, 22, 6, 34, 17, 70, 70, 89, 89, 89, 89, 89, 89, 42, 40, 12, 18, 42, 44, 75, 73
    ],
}, name="roi_align_a").DisableLifeTimeVariation()


# roi_pooling_a

x03 = Input("x03", ("TENSOR_QUANT8_ASYMM", [1, 3, 5, 2], 0.0041325, 214))
x13 = Input("x13", ("TENSOR_QUANT16_ASYMM", [2, 4], 0.125, 0))
x23 = Input("x23", ("TENSOR_INT32", [2]))
y03 = Output("y03", ("TENSOR_QUANT8_ASYMM", [2, 2, 4, 2], 0.0041325, 214))

model = Model()
model.Operation("ROI_POOLING", x03, x13, x23, 2, 4, 1.0, 16.0, False).To(y03)
model.IntroducedIn("V1_3")

Example({
    x03: [
        216, 86, 37, 91, 41, 124, 20, 221, 147, 66, 10, 25, 17, 27, 93, 20, 246, 0, 161, 179, 87, 176, 196, 134,
        143, 102, 205, 127, 67, 167
    ],
    x13: [153, 7, 597, 20, 429, 18, 451, 20],
    x23: [0, 0],
    y03: [
        196, 134, 246, 127, 246, 179, 161, 179, 196, 134, 205, 127, 205, 167, 67, 167, 205, 127, 205, 127, 67,
        167, 67, 167, 214, 214, 214, 214, 214, 214, 214, 214
    ],
}, name="roi_pooling_a").DisableLifeTimeVariation()


# resize_bilinear_signed_a

x06 = Input("x06", ("TENSOR_QUANT8_ASYMM_SIGNED", [1, 4, 2, 1], 0.0021044, -28))
y06 = Output("y06", ("TENSOR_QUANT8_ASYMM_SIGNED", [1, 11, 6, 1], 0.0021044, -28))

model = Model()
model.Operation("RESIZE_BILINEAR", x06, 6, 11, False, False, False).To(y06)
model.IntroducedIn("V1_3")

Example({
    x06: [79, -109, -10, 75, -65, -32, 127, 115],
    y06: [
        79, 16, -45, -108, -108, -108, 47, 17, -12, -41, -41, -41, 14, 18, 21, 25, 25, 25, -14, 12, 39, 65, 65,
        65, -34, -14, 6, 26, 26, 26, -54, -40, -26, -12, -12, -12, -29, -21, -13, -4, -4, -4, 40, 43, 45, 48, 48,
        48, 110, 107, 104, 102, 102, 102, 127, 123, 119, 115, 115, 115, 127, 123, 119, 115, 115, 115
    ],
}, name="resize_bilinear_signed_a").DisableLifeTimeVariation()


# transpose_conv_valid_a

x05 = Input("x05", ("TENSOR_QUANT8_ASYMM_SIGNED", [1, 1, 3, 3], 0.21018, -4))
c15 = Parameter("c15", ("TENSOR_QUANT8_SYMM_PER_CHANNEL", [1, 2, 2, 1]), [82, -106, -116, -58], extraParams=SymmPerChannelQuantParams(channelDim=0, scales=[0.016794]))
c25 = Parameter("c25", ("TENSOR_INT32", [1]), [-7540])
c35 = Parameter("c35", ("TENSOR_INT32", [4]), [1, 1, 4, 7])
y05 = Output("y05", ("TENSOR_QUANT8_ASYMM_SIGNED", [1, 1, 4, 6], 0.23812, -41))

model = Model()
model.Operation("TRANSPOSE_CONV_2D", x05, c15, c25, c35, 2, 2, 1, 1, True).To(y05)
model.IntroducedIn("V1_3")

Example({
    x05: [80, -65, -67, -32, -27, -64, -7, 17, -93],
    y05: [
        -41, -41, -41, -41, -41, -41, -41, -41, -41, -41, -41, -4, -41, -41, -41, -41, -41, 39, -41, -41, -41,
        -41, 0, -41
    ],
}, name="transpose_conv_valid_a").DisableLifeTimeVariation()
