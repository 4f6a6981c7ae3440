// SPDX-License-Identifier: BSD-2-Clause
//
// Users' text: how it is compared, and how a message shows it.

#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace mrc::sim {

constexpr char lower_case(char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

// The word is in lower case, and the text in any.
inline bool is_word(std::string_view text, std::string_view word) {
    return std::equal(text.begin(), text.end(), word.begin(), word.end(),
                      [](char written, char wanted) { return lower_case(written) == wanted; });
}

// Shows what is invisible, such as a tab, and keeps control characters off the terminal.
inline std::string in_quotes(std::string_view text) {
    constexpr size_t longest = 60;
    std::string shown = "'";
    for (const unsigned char byte : text.substr(0, longest)) {
        shown += byte < ' ' || byte > '~' ? fmt::format("\\x{:02x}", byte) : std::string(1, byte);
    }
    return shown + (text.size() > longest ? "...'" : "'");
}

// For the parts of a message that may be in any script, such as a file's name.
inline std::string without_controls(std::string_view text) {
    std::string shown;
    for (const unsigned char byte : text) {
        shown += std::iscntrl(byte) ? fmt::format("\\x{:02x}", byte) : std::string(1, byte);
    }
    return shown;
}

}  // namespace mrc::sim
