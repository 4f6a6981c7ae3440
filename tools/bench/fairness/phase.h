// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "scale/crowd.h"

// Each SIGRTMIN moves the process to its next phase, so that several can share one window.
// Unlike other signals, two of these never count as one.
namespace mrc::fairness {

enum class Phase { kReady, kWarmingUp, kMeasuring, kCoolingDown, kDone };

// Prints "ready", and sleeps until the first signal.
void wait_for_start();
Phase phase();
// How long kMeasuring lasted, once it is over.
scale::Clock::duration window();

// Prints a line at once, for the program that sends the signals.
void announce(const char* word);

}  // namespace mrc::fairness
