// SPDX-License-Identifier: BSD-2-Clause
#include "support/seeds.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <iostream>

#include "support/wait.h"

namespace selftest {
namespace {

uint64_t setting(const char* name, uint64_t otherwise) {
    const char* text = std::getenv(name);
    return text ? std::stoull(text) : otherwise;
}

// After a panic the console is all that is left. It is slow, so quick seeds are not all shown.
void log_seed(uint64_t seed) {
    static Clock::time_point last;
    if (Clock::now() - last > 100ms) {
        std::ofstream("/dev/kmsg") << testing::UnitTest::GetInstance()->current_test_info()->name()
                                   << ": seed " << seed << std::endl;
        last = Clock::now();
    }
}

}  // namespace

uint64_t Dice::extreme() {
    const uint64_t shift = below(64);
    return one_in(2) ? any() >> shift : (uint64_t{1} << shift) + below(3) - 1;
}

void Dice::fill(std::span<uint8_t> bytes) {
    for (uint8_t& byte : bytes) {
        byte = any();
    }
}

void Dice::damage(std::span<uint8_t> bytes) {
    for (uint64_t left = 1 + below(3); left > 0 && !bytes.empty(); left--) {
        uint8_t& byte = bytes[below(bytes.size())];
        byte = one_in(2) ? byte ^ 1 << below(8) : pick<uint64_t>({0, 0xff, any()});
    }
}

void for_each_seed(uint64_t count, const std::function<void(Dice&)>& body) {
    const std::chrono::seconds duration(setting("MRC_SECONDS", 0));
    const uint64_t first = setting("MRC_FIRST_SEED", 1);
    const Clock::time_point end = Clock::now() + duration;
    count = setting("MRC_SEEDS", count);

    uint64_t seed = first;
    for (; duration > 0s ? Clock::now() < end : seed - first < count; seed++) {
        restart_case_timeout();
        log_seed(seed);
        Dice dice(seed);
        try {
            body(dice);
        } catch (const std::exception& failure) {
            ADD_FAILURE() << failure.what();
        }
        ASSERT_FALSE(testing::Test::HasFailure()) << "with MRC_FIRST_SEED=" << seed;
    }
    std::cout << "# " << seed - first << " seeds" << std::endl;
}

}  // namespace selftest
