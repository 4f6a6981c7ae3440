// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/ev_text.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>

#include "mrcctl/value.h"
#include "mrcctl/words.h"

namespace mrc::ctl {
namespace {

using control::EvValue;
using control::FormatMode;

constexpr size_t kAddressSize = 16;

bool put_16_bits(std::string_view text, uint8_t* to) {
    const uint64_t number = to_number(text).value_or(UINT64_MAX);
    to[0] = number >> 8;
    to[1] = number;
    return number <= UINT16_MAX;
}

unsigned get_16_bits(const uint8_t* from) {
    return from[0] << 8 | from[1];
}

bool put_address(std::string_view text, uint8_t* to) {
    return inet_pton(AF_INET6, std::string(text).c_str(), to) == 1;
}

std::string get_address(const uint8_t* from) {
    char text[INET6_ADDRSTRLEN];
    return inet_ntop(AF_INET6, from, text, sizeof(text));
}

bool parse_natural(FormatMode mode, std::string_view text, EvValue& value) {
    const size_t cut = text.find(mode == FormatMode::srv6 ? '+' : ':');
    const bool has_two = cut != std::string_view::npos;
    switch (mode) {
    case FormatMode::udp:
        return put_16_bits(text, value.data());
    case FormatMode::structured:
        return has_two && put_16_bits(text.substr(0, cut), value.data()) &&
               put_16_bits(text.substr(cut + 1), &value[2]);
    case FormatMode::srv6:
        return put_address(text.substr(0, cut), value.data()) &&
               (!has_two || put_address(text.substr(cut + 1), &value[kAddressSize]));
    }
    return false;
}

std::string_view natural_form(FormatMode mode) {
    switch (mode) {
    case FormatMode::udp:
        return "a source port up to 65535, such as 49152";
    case FormatMode::structured:
        return "LABEL:PORT of 16 bits each, such as 0x1234:49152";
    default:
        return "an IPv6 address, or ADDRESS+SEGMENT";
    }
}

}  // namespace

control::Ev EvNotation::parse(std::string_view text) const {
    control::Ev ev;
    if (is_word(text, "empty")) {
        return ev;
    }
    const size_t at = text.find('@');
    const std::string_view value = text.substr(0, at);
    ev.port = at == std::string_view::npos
                  ? 1
                  : parse_number("port of an EV", text.substr(at + 1), 1, MRC_MAX_PORTS);
    if (!mode) {
        parse_hex("EV for a profile with fields to expand it by", value, ev.value);
    } else if (is_word(value.substr(0, 4), "hex:")) {
        parse_hex("EV", value, ev.value);
    } else if (!parse_natural(*mode, value, ev.value)) {
        throw BadInput(fmt::format("bad EV '{:.100}'; the format is {}, so use {}, or hex:BYTES",
                                   text, name_of(kModeNames, *mode), natural_form(*mode)));
    }
    return ev;
}

std::string EvNotation::format(const control::Ev& ev) const {
    if (ev.port == 0) {
        return "empty";
    }
    const std::string value = format_value(ev.value);
    return always_with_port || ev.port != 1 ? value + "@" + std::to_string(ev.port) : value;
}

std::string EvNotation::format_value(const EvValue& value) const {
    if (!mode || *mode > FormatMode::srv6 || !is_zero_from(value, bytes_of(*mode))) {
        return format_hex(value);
    }
    if (mode == FormatMode::udp) {
        return std::to_string(get_16_bits(value.data()));
    }
    if (mode == FormatMode::structured) {
        return fmt::format("{:#06x}:{}", get_16_bits(value.data()), get_16_bits(&value[2]));
    }
    const std::string address = get_address(value.data());
    return is_zero_from(value, kAddressSize) ? address
                                             : address + "+" + get_address(&value[kAddressSize]);
}

size_t bytes_of(FormatMode mode) {
    return mode == FormatMode::udp ? 2 : mode == FormatMode::structured ? 4 : 2 * kAddressSize;
}

bool is_zero_from(const EvValue& value, size_t first_byte) {
    return std::all_of(value.begin() + first_byte, value.end(),
                       [](uint8_t byte) { return byte == 0; });
}

}  // namespace mrc::ctl
