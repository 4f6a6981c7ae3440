// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/words.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>

#include "mrcctl/value.h"

namespace mrc::ctl {
namespace {

using control::Setting;

constexpr size_t kPercentDecimals = 4;
constexpr size_t kUnitDecimals = 9;
constexpr uint8_t kIpv4Prefix[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

struct Synonym {
    std::string_view text;
    uint32_t value;
};

std::span<const Synonym> synonyms_for(Setting::Kind kind) {
    static constexpr Synonym kOnOff[] = {{"on", 1},    {"off", 0}, {"true", 1},
                                         {"false", 0}, {"yes", 1}, {"no", 0}};
    static constexpr Synonym kUnset[] = {{"unset", MRC_DSCP_UNSET}};
    // Those of the specification's table 7-17 that do not report a trim.
    static constexpr Synonym kNackReasons[] = {{"no-bitmap", 0x06},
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

BadInput bad(std::string_view name, std::string_view text, std::string_view forms) {
    constexpr size_t kLongestQuote = 100;
    return BadInput(fmt::format("bad {} '{}{}'; use {}", name, text.substr(0, kLongestQuote),
                                text.size() > kLongestQuote ? "..." : "", forms));
}

std::optional<uint64_t> to_digits(std::string_view text, int base) {
    uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, base);
    return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

// JSON and YAML writers may use an exponent. A long double keeps every digit that counts.
std::optional<uint64_t> to_billionths(std::string_view text) {
    constexpr long double kLargest = 1e9;
    long double value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || stop != end || !(value >= 0 && value <= kLargest)) {
        return std::nullopt;
    }
    // 0 would mean "derive it".
    return std::max<uint64_t>(std::llround(value * MRC_CC_UNIT), value > 0 ? 1 : 0);
}

std::optional<uint64_t> to_setting(Setting::Kind kind, std::string_view text) {
    for (const Synonym& synonym : synonyms_for(kind)) {
        if (is_word(text, synonym.text)) {
            return synonym.value;
        }
    }
    if (kind == Setting::Kind::billionths) {
        return to_billionths(text);
    }
    if (kind == Setting::Kind::per_million && text.ends_with('%')) {
        return to_fixed_point(text.substr(0, text.size() - 1), kPercentDecimals);
    }
    return to_number(text);
}

}  // namespace

std::string name_at(Words names, size_t index) {
    return index < names.size() ? std::string(names[index]) : std::to_string(index);
}

bool has_space_or_control(std::string_view text) {
    return std::ranges::any_of(
        text, [](unsigned char byte) { return byte == ' ' || std::iscntrl(byte); });
}

bool is_word(std::string_view text, std::string_view word) {
    return std::ranges::equal(text, word, [](unsigned char written, char wanted) {
        return (written == '_' ? '-' : std::tolower(written)) == wanted;
    });
}

size_t parse_choice(std::string_view name, std::string_view text, Words choices) {
    for (size_t index = 0; index < choices.size(); ++index) {
        if (is_word(text, choices[index])) {
            return index;
        }
    }
    throw bad(name, text,
              join(choices.first(choices.size() - 1), ", ") + " or " + std::string(choices.back()));
}

bool parse_flag(std::string_view name, std::string_view text) {
    const auto value = to_setting(Setting::Kind::on_off, text);
    if (!value || *value > 1) {
        throw bad(name, text, "true or false");
    }
    return *value == 1;
}

std::optional<uint64_t> to_number(std::string_view text) {
    return is_word(text.substr(0, 2), "0x") ? to_digits(text.substr(2), 16) : to_digits(text, 10);
}

uint64_t parse_number(std::string_view name, std::string_view text, uint64_t lowest,
                      uint64_t highest) {
    const auto value = to_number(text);
    if (!value || *value < lowest || *value > highest) {
        throw bad(name, text, fmt::format("a whole number from {} to {}", lowest, highest));
    }
    return *value;
}

// In decimal digits, as floating point would round some values to their neighbour.
std::optional<uint64_t> to_fixed_point(std::string_view text, size_t decimals) {
    const size_t point = std::min(text.find('.'), text.size());
    const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
    if ((point == 0 && fraction.empty()) || fraction.size() > decimals) {
        return std::nullopt;
    }
    return to_digits(fmt::format("{}{:0<{}}", text.substr(0, point), fraction, decimals), 10);
}

std::string format_fixed_point(uint64_t value, size_t decimals) {
    std::string text = fmt::format("{:0{}}", value, decimals + 1);
    text.insert(text.size() - decimals, ".");
    text.erase(text.find_last_not_of('0') + 1);
    return text.ends_with('.') ? text.substr(0, text.size() - 1) : text;
}

uint64_t parse_setting(const Setting& setting, std::string_view text) {
    const auto value = to_setting(setting.kind, text);
    if (value && *value <= setting.largest_encodable()) {
        return *value;
    }
    if (setting.kind == Setting::Kind::billionths) {
        throw bad(setting.name, text, "a number such as 0.8");
    }
    std::string forms;
    for (const Synonym& synonym : synonyms_for(setting.kind)) {
        forms += fmt::format("{}, ", synonym.text);
    }
    if (setting.kind == Setting::Kind::per_million) {
        forms = "a percentage such as 0.5%, ";
    }
    throw bad(setting.name, text,
              fmt::format("{}{}a whole number below 2^{}", forms, forms.empty() ? "" : "or ",
                          8 * setting.size));
}

std::string format_setting(const Setting& setting, uint64_t value) {
    for (const Synonym& synonym : synonyms_for(setting.kind)) {
        if (synonym.value == value) {
            return std::string(synonym.text);
        }
    }
    switch (setting.kind) {
    case Setting::Kind::per_million:
        return format_fixed_point(value, kPercentDecimals) + "%";
    case Setting::Kind::billionths:
        return format_fixed_point(value, kUnitDecimals);
    default:
        return std::to_string(value);
    }
}

void parse_hex(std::string_view name, std::string_view text, std::span<uint8_t> bytes) {
    constexpr std::string_view kPrefix = "hex:";
    std::ranges::fill(bytes, 0);
    bool sound = is_word(text.substr(0, kPrefix.size()), kPrefix) && text.size() > kPrefix.size() &&
                 text.size() % 2 == 0 && text.size() <= kPrefix.size() + 2 * bytes.size();
    for (size_t index = 0; sound && kPrefix.size() + 2 * index < text.size(); ++index) {
        const auto byte = to_digits(text.substr(kPrefix.size() + 2 * index, 2), 16);
        sound = byte.has_value();
        bytes[index] = byte.value_or(0);
    }
    if (!sound) {
        throw bad(name, text,
                  fmt::format("hex: and 1 to {} pairs of digits, such as hex:c001", bytes.size()));
    }
}

std::string format_hex(std::span<const uint8_t> bytes, size_t least) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    while (bytes.size() > least && bytes.back() == 0) {
        bytes = bytes.first(bytes.size() - 1);
    }
    std::string text = "hex:";
    for (const uint8_t byte : bytes) {
        text += kDigits[byte >> 4];
        text += kDigits[byte & 0xf];
    }
    return text;
}

control::Address parse_address(std::string_view name, const std::string& text) {
    control::Address address{};
    if (inet_pton(AF_INET, text.c_str(), &address[sizeof(kIpv4Prefix)]) == 1) {
        std::ranges::copy(kIpv4Prefix, address.begin());
    } else if (inet_pton(AF_INET6, text.c_str(), address.data()) != 1) {
        throw bad(name, text, "an IPv6 or IPv4 address");
    }
    return address;
}

std::string format_address(const control::Address& address) {
    char text[INET6_ADDRSTRLEN];
    return is_ipv4(address) ? inet_ntop(AF_INET, &address[sizeof(kIpv4Prefix)], text, sizeof(text))
                            : inet_ntop(AF_INET6, address.data(), text, sizeof(text));
}

bool is_ipv4(const control::Address& address) {
    return std::equal(std::begin(kIpv4Prefix), std::end(kIpv4Prefix), address.begin());
}

control::Prefix prefix_of(const control::Address& address, unsigned length) {
    control::Prefix prefix{address, static_cast<uint8_t>(length)};
    for (unsigned bit = length; bit < kAddressBits; ++bit) {
        prefix.address[bit / 8] &= ~(0x80U >> bit % 8);
    }
    return prefix;
}

control::Prefix parse_prefix(const std::string& text) {
    const size_t slash = text.find('/');
    const std::string host = text.substr(0, slash);
    const control::Address address = parse_address("prefix", host);
    const unsigned mapped = host.find(':') == std::string::npos ? kMappedBits : 0;
    const unsigned length = slash == std::string::npos
                                ? kAddressBits
                                : mapped + parse_number("prefix length", text.substr(slash + 1), 0,
                                                        kAddressBits - mapped);
    const control::Prefix prefix = prefix_of(address, length);
    if (prefix.address != address) {
        throw BadInput(fmt::format("the prefix {} has bits beyond its length; use {} or {}", text,
                                   format_prefix(prefix), host));
    }
    return prefix;
}

std::string format_prefix(const control::Prefix& prefix) {
    return fmt::format("{}/{}", format_address(prefix.address),
                       prefix.length - (is_ipv4(prefix.address) ? kMappedBits : 0));
}

std::string timestamp() {
    timespec now{};
    tm parts{};
    char text[32];
    clock_gettime(CLOCK_REALTIME, &now);
    std::strftime(text, sizeof(text), "%FT%T", gmtime_r(&now.tv_sec, &parts));
    return fmt::format("{}.{:03}Z", text, now.tv_nsec / 1'000'000);
}

std::string format_share(double share) {
    return fmt::format("{:.1f}%", 100 * share);
}

std::string format_age(uint64_t ms) {
    constexpr std::pair<uint64_t, std::string_view> kUnits[] = {
        {86'400'000, "d"}, {3'600'000, "h"}, {60'000, "min"}};
    for (const auto& [size, name] : kUnits) {
        if (ms >= 2 * size) {
            return fmt::format("{} {}", ms / size, name);
        }
    }
    return fmt::format("{} s", ms / 1000);
}

std::string format_duration(uint64_t ns) {
    const double us = static_cast<double>(ns) / 1000;
    return us < 1000 ? fmt::format("{:.1f}us", us) : fmt::format("{:.2f}ms", us / 1000);
}

std::string counted(uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (size_t start = 0; start <= text.size();) {
        const size_t end = std::min(text.find(separator, start), text.size());
        parts.emplace_back(text.substr(start, end - start));
        start = end + 1;
    }
    return parts;
}

}  // namespace mrc::ctl
