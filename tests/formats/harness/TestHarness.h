// The least that generated VTS tests need in order to compile. Registering a model prints what it holds.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace test_helper {

using bool8 = uint8_t;

enum class TestOperandType {
    BOOL, FLOAT16, FLOAT32, INT32, SUBGRAPH, TENSOR_BOOL8, TENSOR_FLOAT16, TENSOR_FLOAT32, TENSOR_INT32,
    TENSOR_OEM_BYTE, TENSOR_QUANT16_SYMM, TENSOR_QUANT8_ASYMM, TENSOR_QUANT8_SYMM_PER_CHANNEL
};
enum class TestOperandLifeTime {
    CONSTANT_COPY, CONSTANT_REFERENCE, NO_VALUE, SUBGRAPH, SUBGRAPH_INPUT, SUBGRAPH_OUTPUT, TEMPORARY_VARIABLE
};
enum class TestOperationType { ADD, CONV_2D, IF, OEM_OPERATION, RELU, SUB };
enum class TestHalVersion { UNKNOWN, V1_3, AIDL_V2 };

struct TestBuffer {
    std::vector<double> values;

    template <typename T>
    static TestBuffer createFromVector(const std::vector<T>& values) {
        return {std::vector<double>(values.begin(), values.end())};
    }
};

struct TestChannelQuant {
    std::vector<float> scales;
    uint32_t channelDim;
};

struct TestOperand {
    TestOperandType type;
    std::vector<uint32_t> dimensions;
    uint32_t numberOfConsumers;
    float scale;
    int32_t zeroPoint;
    TestOperandLifeTime lifetime;
    TestChannelQuant channelQuant;
    bool isIgnored;
    TestBuffer data;
};

struct TestOperation {
    TestOperationType type;
    std::vector<uint32_t> inputs, outputs;
};

struct TestSubgraph {
    std::vector<TestOperand> operands;
    std::vector<TestOperation> operations;
    std::vector<uint32_t> inputIndexes, outputIndexes;
};

struct TestModel {
    TestSubgraph main;
    std::vector<TestSubgraph> referenced;
    bool isRelaxed;
    float expectedMultinomialDistributionTolerance;
    bool expectFailure;
    TestHalVersion minSupportedVersion;
};

struct TestModelManager {
    static TestModelManager get() { return {}; }

    // One line: the name in hexadecimal, the number of subgraphs, and the values of the first input.
    int add(const std::string& name, const TestModel& model) {
        for (unsigned char byte : name) std::printf("%02x", byte);
        std::printf(" %zu", model.referenced.size());
        for (double value : model.main.operands[model.main.inputIndexes[0]].data.values) std::printf(" %a", value);
        return std::printf("\n");
    }
};

}  // namespace test_helper
