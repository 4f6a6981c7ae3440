// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/values.h"

#include <fmt/core.h>
#include <rdma/mrc_netlink.h>
#include <strings.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <stdexcept>

namespace mrc::ctl {
namespace {

using control::Setting;

constexpr uint32_t kOnePercent = MRC_CHAOS_ALWAYS / 100;
constexpr size_t kPercentDecimals = 4;

struct Word {
    std::string_view text;
    uint32_t value;
};

std::span<const Word> words_for(Setting::Kind kind) {
    static constexpr Word kOnOff[] = {{"on", 1}, {"off", 0}};
    static constexpr Word kUnset[] = {{"unset", MRC_DSCP_UNSET}};
    // Those of the specification's table 7-17 that do not report a trim.
    static constexpr Word kNackReasons[] = {{"no-bitmap", 0x06},
                                            {"no-pkt-buffer", 0x07},
                                            {"no-resource", 0x0a},
                                            {"psn-oor-window", 0x0b},
                                            {"unexp-event", 0x19}};
    switch (kind) {
    case Setting::Kind::on_off:
        return kOnOff;
    case Setting::Kind::optional_dscp:
        return kUnset;
    case Setting::Kind::nack_reason:
        return kNackReasons;
    default:
        return {};
    }
}

std::optional<uint32_t> parse_digits(std::string_view text, int base) {
    uint32_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, base);
    return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

// In decimal digits, as floating point would round some rates to their neighbour.
std::optional<uint32_t> parse_percentage(std::string_view text) {
    const size_t point = std::min(text.find('.'), text.size());
    const std::string_view decimals = text.substr(std::min(point + 1, text.size()));
    if (point == 0 || decimals.size() > kPercentDecimals) {
        return std::nullopt;
    }
    return parse_digits(fmt::format("{}{:0<{}}", text.substr(0, point), decimals, kPercentDecimals),
                        10);
}

std::optional<uint32_t> parse_any_form(Setting::Kind kind, std::string_view text) {
    // The specification writes NO_PKT_BUFFER.
    std::string spelling(text);
    std::ranges::replace(spelling, '_', '-');
    for (const Word& word : words_for(kind)) {
        if (strcasecmp(spelling.c_str(), word.text.data()) == 0) {
            return word.value;
        }
    }
    if (kind == Setting::Kind::per_million && text.ends_with('%')) {
        return parse_percentage(text.substr(0, text.size() - 1));
    }
    return text.starts_with("0x") ? parse_digits(text.substr(2), 16) : parse_digits(text, 10);
}

}  // namespace

uint32_t parse_value(const Setting& setting, std::string_view text) {
    const auto value = parse_any_form(setting.kind, text);
    if (value && *value <= setting.largest_encodable()) {
        return *value;
    }
    std::string forms;
    for (const Word& word : words_for(setting.kind)) {
        forms += fmt::format("{}, ", word.text);
    }
    if (setting.kind == Setting::Kind::per_million) {
        forms = "a percentage such as 0.5%, ";
    }
    throw std::invalid_argument(fmt::format("bad {} '{}'; use {}{}a whole number below 2^{}",
                                            setting.name, text, forms, forms.empty() ? "" : "or ",
                                            8 * setting.size));
}

std::string format_value(const Setting& setting, uint32_t value) {
    for (const Word& word : words_for(setting.kind)) {
        if (word.value == value) {
            return std::string(word.text);
        }
    }
    if (setting.kind == Setting::Kind::per_million) {
        return fmt::format("{}%", static_cast<double>(value) / kOnePercent);
    }
    return std::to_string(value);
}

}  // namespace mrc::ctl
