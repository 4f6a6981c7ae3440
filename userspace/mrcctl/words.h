// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include "control/traffic.h"

// Scalars as people write them. What is formatted parses to the same value. The parsers take the
// name of what they parse, and throw BadInput with the forms that it takes.
namespace mrc::ctl {

using Words = std::span<const std::string_view>;

constexpr unsigned kAddressBits = 128;
// What the mapped form adds to the length of an IPv4 prefix.
constexpr unsigned kMappedBits = 96;

// In the order of the enumerators.
inline constexpr std::string_view kStateNames[] = {"init", "offline", "online"};
inline constexpr std::string_view kModeNames[] = {"udp", "structured", "srv6"};
inline constexpr std::string_view kSourceNames[] = {"auto", "explicit", "generated"};
inline constexpr std::string_view kPolicyNames[] = {"recycle", "skip", "oblivious", "single"};
inline constexpr std::string_view kStatusNames[] = {"good", "skip", "assumed-bad", "denied",
                                                    "unverified"};
inline constexpr std::string_view kAlgorithmNames[] = {"none", "nscc", "measured"};
inline constexpr std::string_view kEventNames[] = {"good", "assumed-bad"};
inline constexpr std::string_view kGroupNames[] = {"ev", "change", "path"};
inline constexpr std::string_view kObjectNames[] = {"device", "port", "format", "ev-profile",
                                                    "cc-profile"};

// Its number, if a newer module has added it.
std::string name_at(Words names, size_t index);
std::string name_of(Words names, auto enumerator) {
    return name_at(names, static_cast<size_t>(enumerator));
}

bool has_space_or_control(std::string_view text);

// Letter case does not matter, and _ is the same as -.
bool is_word(std::string_view text, std::string_view word);
size_t parse_choice(std::string_view name, std::string_view text, Words choices);
bool parse_flag(std::string_view name, std::string_view text);

// Decimal, or hexadecimal after 0x.
std::optional<uint64_t> to_number(std::string_view text);
uint64_t parse_number(std::string_view name, std::string_view text, uint64_t lowest,
                      uint64_t highest);
// A number with up to that many decimals, times 10 to their number.
std::optional<uint64_t> to_fixed_point(std::string_view text, size_t decimals);
std::string format_fixed_point(uint64_t value, size_t decimals);

uint64_t parse_setting(const control::Setting& setting, std::string_view text);
std::string format_setting(const control::Setting& setting, uint64_t value);

// Pairs of digits. The bytes that the text lacks are zero, and zeros at the end are left out.
void parse_hex(std::string_view name, std::string_view text, std::span<uint8_t> bytes);
std::string format_hex(std::span<const uint8_t> bytes, size_t least = 1);

control::Address parse_address(std::string_view name, const std::string& text);
std::string format_address(const control::Address& address);
bool is_ipv4(const control::Address& address);

// An address alone is the prefix of that one host.
control::Prefix parse_prefix(const std::string& text);
std::string format_prefix(const control::Prefix& prefix);
control::Prefix prefix_of(const control::Address& address, unsigned length);

// The present, in UTC.
std::string timestamp();
// From 0 to 1, as a percentage.
std::string format_share(double share);
std::string format_duration(uint64_t ns);
// Such as "5 s" or "3 h", rounded down.
std::string format_age(uint64_t ms);
// "1 port", "2 ports".
std::string counted(uint64_t count, std::string_view noun);

std::vector<std::string> split(std::string_view text, char separator);
std::string join(const auto& words, std::string_view separator) {
    std::string text;
    for (std::string_view before; const auto& word : words) {
        text.append(before).append(word);
        before = separator;
    }
    return text;
}

}  // namespace mrc::ctl
