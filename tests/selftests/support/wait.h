// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace selftest {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;

// How long anything that should happen at once may take, before scaling.
inline constexpr Duration kPatience = 5s;

// Stretched by $MRC_TIME_SCALE for a slow guest.
Duration scaled(Duration duration);

// The runner ends a case that takes longer than this allows.
void restart_case_timeout();

// Throws, naming `what`, if the condition does not come true in time.
void await(const std::string& what, const std::function<bool()>& condition,
           Duration timeout = scaled(kPatience));

}  // namespace selftest
