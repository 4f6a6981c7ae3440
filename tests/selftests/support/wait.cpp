// SPDX-License-Identifier: BSD-2-Clause
#include "support/wait.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <thread>

namespace selftest {

Duration scaled(Duration duration) {
    static const char* const text = std::getenv("MRC_TIME_SCALE");
    static const int scale = text ? std::max(1, std::atoi(text)) : 1;
    return duration * scale;
}

void restart_case_timeout() {
    alarm(std::chrono::ceil<std::chrono::seconds>(scaled(45s)).count());
}

void await(const std::string& what, const std::function<bool()>& condition, Duration timeout) {
    if (condition()) {
        return;
    }
    const Clock::time_point start = Clock::now();
    for (Duration waited{}; waited < timeout;) {
        // Short waits stay sharp, and long ones leave the CPUs to the driver.
        std::this_thread::sleep_for(std::min<Duration>(waited / 8 + 10us, 10ms));
        waited = Clock::now() - start;
        if (condition()) {
            return;
        }
    }
    throw std::runtime_error("timed out waiting for " + what);
}

}  // namespace selftest
