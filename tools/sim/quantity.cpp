// SPDX-License-Identifier: BSD-2-Clause

#include "quantity.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "quoting.h"
#include "units.h"

namespace mrc::sim {
namespace {

// The micro sign and the Greek letter look alike.
constexpr Unit time_units[] = {{"ps", 1},       {"ns", ns},      {"nsec", ns},   {"us", us},
                               {"\u00b5s", us}, {"\u03bcs", us}, {"usec", us},   {"ms", ms},
                               {"msec", ms},    {"s", second},   {"sec", second}};
constexpr Unit rate_units[] = {{"bps", 1},      {"b/s", 1},      {"bit", 1},      {"bit/s", 1},
                               {"k", 1e3},      {"kbps", 1e3},   {"kb/s", 1e3},   {"kbit", 1e3},
                               {"kbit/s", 1e3}, {"m", 1e6},      {"mbps", 1e6},   {"mb/s", 1e6},
                               {"mbit", 1e6},   {"mbit/s", 1e6}, {"g", 1e9},      {"gbps", 1e9},
                               {"gb/s", 1e9},   {"gbit", 1e9},   {"gbit/s", 1e9}, {"t", 1e12},
                               {"tbps", 1e12},  {"tb/s", 1e12},  {"tbit", 1e12},  {"tbit/s", 1e12}};
constexpr Unit size_units[] = {{"", 1},         {"b", 1},        {"bytes", 1},   {"kb", 1e3},
                               {"mb", 1e6},     {"gb", 1e9},     {"tb", 1e12},   {"kib", 0x1p10},
                               {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
constexpr Unit share_units[] = {{"%", 0.01}};
constexpr Unit no_units[] = {{"", 1}};

// The unit's first letter as SI writes it, or "" if that is no prefix.
std::string_view prefix_of(std::string_view unit) {
    constexpr std::string_view prefixes = "kMGT";
    for (size_t i = 0; i < prefixes.size(); i++) {
        if (!unit.empty() && lower_case(unit[0]) == lower_case(prefixes[i])) {
            return prefixes.substr(i, 1);
        }
    }
    return "";
}

// A capital B means bytes to some people, and nothing to others.
std::string rate_choice(double number, std::string_view unit) {
    const std::string_view prefix = prefix_of(unit);
    const std::string_view rest = unit.substr(prefix.size());
    if (!rest.starts_with('B') || !(is_word(rest, "bps") || is_word(rest, "b/s"))) {
        return "";
    }
    return fmt::format("{0:g}{2}bps if it is in bits, or {1:g}{2}bps if in bytes", number,
                       8 * number, prefix);
}

std::string size_choice(double number, std::string_view unit) {
    const std::string_view prefix = prefix_of(unit);
    if (prefix.empty()) {
        return "";
    }
    if (unit.size() == 1 || unit == "KB") {
        return fmt::format("{0:g}{1}B for powers of 1000, or {0:g}{2}iB for powers of 1024", number,
                           prefix, prefix == "k" ? "K" : prefix);
    }
    if (unit[0] != lower_case(unit[0]) && unit.substr(1) == "b") {
        return fmt::format("{0:g}{2}B if it is in bytes, or {1:g}{2}B if in bits", number,
                           number / 8, prefix);
    }
    return "";
}

std::string share_choice(double number, std::string_view unit) {
    return unit.empty() && number > 0 && number <= 1
               ? fmt::format("{:g}% or {:g}%", number, 100 * number)
               : "";
}

struct Written {
    std::string choice(const Quantity& quantity) const {
        return quantity.choice == nullptr ? "" : quantity.choice(number, unit);
    }

    double number;
    std::string_view unit;
};

std::optional<Written> split_unit(std::string_view text) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || !std::isfinite(number)) {
        return {};
    }
    std::string_view unit(end, text.end());
    // Text that is copied from a paper has spaces that do not break.
    for (const std::string_view space : {" ", "\u00a0", "\u202f"}) {
        unit.remove_prefix(unit.starts_with(space) ? space.size() : 0);
    }
    return Written{number, unit};
}

}  // namespace

const Quantity a_time{time_units, "a time in ps, ns, us, ms or s", false};
const Quantity a_rate{rate_units, "a rate in kbps, Mbps, Gbps or Tbps", false, rate_choice};
const Quantity a_size{size_units, "a whole size in B, kB, MB, GB, KiB, MiB or GiB", true,
                      size_choice};
const Quantity a_share{share_units, "a percentage, such as 0.1%", false, share_choice};
const Quantity a_count{no_units, "a whole number", true};
const Quantity a_depth{no_units, "a number of frames", false};
const Quantity a_number{no_units, "a number", false};

std::optional<double> parse_quantity(std::string_view text, const Quantity& quantity) {
    const std::optional<Written> written = split_unit(text);
    if (!written || !written->choice(quantity).empty()) {
        return {};
    }
    for (const Unit& unit : quantity.units) {
        const double value = written->number * unit.factor;
        // Zero needs no unit.
        if (is_word(written->unit, unit.name) || (written->unit.empty() && value == 0)) {
            const bool is_whole = std::abs(value - std::round(value)) < 1e-3 * (unit.factor > 1) ||
                                  value == std::round(value);
            return !quantity.whole || is_whole ? std::optional(value) : std::nullopt;
        }
    }
    return {};
}

std::string explain_quantity(std::string_view text, const Quantity& quantity) {
    const std::optional<Written> written = split_unit(text);
    const std::string choice = written ? written->choice(quantity) : "";
    return choice.empty() ? fmt::format("{} is not {}", in_quotes(text), quantity.example)
                          : fmt::format("{} is ambiguous; write {}", in_quotes(text), choice);
}

}  // namespace mrc::sim
