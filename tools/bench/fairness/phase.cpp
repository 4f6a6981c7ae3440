// SPDX-License-Identifier: BSD-2-Clause
#include "fairness/phase.h"

#include <atomic>
#include <csignal>
#include <cstdio>

namespace mrc::fairness {

using scale::Clock;

namespace {

std::atomic<Phase> current{Phase::kReady};
std::atomic<Clock::time_point> opened;
std::atomic<Clock::time_point> closed;

void advance(int /*signal*/) {
    const Phase left = current;
    if (left == Phase::kWarmingUp) {
        opened = Clock::now();
    } else if (left == Phase::kMeasuring) {
        closed = Clock::now();
    }
    if (left != Phase::kDone) {
        current = static_cast<Phase>(static_cast<int>(left) + 1);
    }
}

}  // namespace

void wait_for_start() {
    sigset_t step;
    sigset_t before;
    sigemptyset(&step);
    sigaddset(&step, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &step, &before);
    std::signal(SIGRTMIN, advance);
    announce("ready");
    while (current == Phase::kReady) {
        sigsuspend(&before);
    }
    sigprocmask(SIG_SETMASK, &before, nullptr);
}

Phase phase() {
    return current;
}

Clock::duration window() {
    return closed.load() - opened.load();
}

void announce(const char* word) {
    std::puts(word);
    std::fflush(stdout);
}

}  // namespace mrc::fairness
