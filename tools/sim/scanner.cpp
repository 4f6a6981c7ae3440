// SPDX-License-Identifier: BSD-2-Clause

#include "scanner.h"

#include <cmath>

#include "quoting.h"

namespace mrc::sim {

Scanner::Scanner(std::string_view text, std::string_view separators)
    : rest_(text), separators_(separators) {
    if (text.find('\0') != text.npos) {
        refuse("this is binary or UTF-16; it must be text, in UTF-8");
    }
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    rest_.remove_prefix(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    find_next();
}

bool Scanner::at_separator() const {
    const char byte = rest_[0];
    return byte == ' ' || (byte >= '\t' && byte <= '\r') || separators_.find(byte) != rest_.npos;
}

bool Scanner::at_comment() const {
    return rest_[0] == '#' || rest_.starts_with("//") || rest_.starts_with("/*");
}

size_t Scanner::punctuation() const {
    return rest_[0] == ':' || rest_[0] == '{' || rest_[0] == '}' ? 1 : 2 * rest_.starts_with("->");
}

// A line ends at LF, CRLF or CR.
void Scanner::skip(size_t bytes) {
    for (; bytes > 0 && !rest_.empty(); bytes--) {
        next_line_ += rest_[0] == '\n' || (rest_[0] == '\r' && !rest_.starts_with("\r\n"));
        rest_.remove_prefix(1);
    }
}

void Scanner::find_next() {
    while (!rest_.empty() && (at_separator() || at_comment())) {
        if (!rest_.starts_with("/*")) {
            skip(at_separator() ? 1 : rest_.find_first_of("\r\n"));
        } else if (const size_t end = rest_.find("*/", 2); end != rest_.npos) {
            skip(end + 2);
        } else {
            throw BadLine(next_line_, "this comment has no end");
        }
    }
    const std::string_view from = rest_;
    if (!rest_.empty() && punctuation() > 0) {
        rest_.remove_prefix(punctuation());
    } else {
        while (!rest_.empty() && !at_separator() && !at_comment() && punctuation() == 0) {
            rest_.remove_prefix(1);
        }
    }
    next_ = from.substr(0, from.size() - rest_.size());
}

std::string_view Scanner::take() {
    const std::string_view word = next_;
    if (word.empty()) {
        refuse("the file ends too soon");
    }
    line_ = next_line_;
    find_next();
    return word;
}

bool Scanner::accept(std::string_view word) {
    return is_word(next_, word) && !take().empty();
}

void Scanner::expect(std::string_view word) {
    if (!accept(word)) {
        refuse_next(in_quotes(word));
    }
}

void Scanner::refuse_next(std::string_view expected) {
    refuse(fmt::format("expected {}, not {}", expected,
                       next_.empty() ? "the end of the file" : in_quotes(take())));
}

double Scanner::number(const Quantity& quantity, double most) {
    const std::string_view word = take();
    const std::optional<double> value = parse_quantity(word, quantity);
    if (!value) {
        refuse(explain_quantity(word, quantity));
    }
    if (*value < 0 || *value > most) {
        refuse(fmt::format("{} is not between 0 and {:.0f}", in_quotes(word), most));
    }
    return *value;
}

uint64_t Scanner::size() {
    return std::max<uint64_t>(std::llround(number(a_size, 0x1p40)), 1);
}

Time Scanner::time(Time unit) {
    const double units = number(a_number, 3600.0 * second / static_cast<double>(unit));
    return std::llround(units * static_cast<double>(unit));
}

}  // namespace mrc::sim
