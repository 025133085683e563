// Reads raw int32 values, and writes what gemmlowp's function of the given name makes of each.
#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <cstdio>
#include <functional>
#include <map>
#include <string>

#define OF(function, Raw, bits) \
    [](int32_t x) -> int32_t { return gemmlowp::function(gemmlowp::FixedPoint<Raw, bits>::FromRaw(x)).raw(); }

int main(int, char** argv) {
    const std::map<std::string, std::function<int32_t(int32_t)>> functions = {
            {"exp 32 5", OF(exp_on_negative_values, int32_t, 5)},
            {"logistic 32 4", OF(logistic, int32_t, 4)},
            {"tanh 32 4", OF(tanh, int32_t, 4)},
            {"logistic 16 3", OF(logistic, int16_t, 3)},
            {"tanh 16 0", OF(tanh, int16_t, 0)},
            {"tanh 16 3", OF(tanh, int16_t, 3)},
            {"tanh 16 4", OF(tanh, int16_t, 4)},
            {"tanh 16 5", OF(tanh, int16_t, 5)},
            {"tanh 16 6", OF(tanh, int16_t, 6)},
    };
    const auto& function = functions.at(argv[1]);
    for (int32_t x; fread(&x, sizeof x, 1, stdin) == 1;) {
        x = function(x);
        fwrite(&x, sizeof x, 1, stdout);
    }
}
