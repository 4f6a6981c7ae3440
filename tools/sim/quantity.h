// SPDX-License-Identifier: BSD-2-Clause
//
// Numbers with units, as people type them. The lab's units.py takes the same ones.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace mrc::sim {

struct Unit {
    std::string_view name;  // in lower case
    double factor;
};

struct Quantity {
    std::span<const Unit> units;
    const char* example;
    bool whole;
    // The two things that may be meant, or "" if the unit is not ambiguous.
    std::string (*choice)(double number, std::string_view unit) = nullptr;
};

extern const Quantity a_time;  // in ps
extern const Quantity a_rate;  // in bits per second
extern const Quantity a_size;
extern const Quantity a_share;  // of 1
extern const Quantity a_count;
extern const Quantity a_depth;
extern const Quantity a_number;

std::optional<double> parse_quantity(std::string_view text, const Quantity& quantity);
// For a text that parse_quantity() has refused.
std::string explain_quantity(std::string_view text, const Quantity& quantity);

}  // namespace mrc::sim
