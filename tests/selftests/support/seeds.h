// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <span>

namespace selftest {

class Dice {
public:
    explicit Dice(uint64_t seed) : generator_(seed) {}

    uint64_t any() { return generator_(); }
    uint64_t below(uint64_t limit) { return any() % limit; }
    bool one_in(uint64_t cases) { return below(cases) == 0; }
    // As likely to be small as large, and often next to a power of two.
    uint64_t extreme();
    void fill(std::span<uint8_t> bytes);
    // Changes a few of the bytes.
    void damage(std::span<uint8_t> bytes);

    template <typename Value>
    Value pick(std::initializer_list<Value> values) {
        return values.begin()[below(values.size())];
    }

    template <typename Number>
    Number mostly(Number usual, uint64_t cases = 16) {
        return one_in(cases) ? static_cast<Number>(extreme()) : usual;
    }

private:
    std::mt19937_64 generator_;
};

// Runs `count` seeds, or $MRC_SEEDS, or as many as fit into $MRC_SECONDS, from $MRC_FIRST_SEED on.
// Stops at the first that fails, and names it. Each has the time of a whole case.
void for_each_seed(uint64_t count, const std::function<void(Dice&)>& body);

}  // namespace selftest
