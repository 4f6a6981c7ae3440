// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include "quantity.h"
#include "trace.h"

namespace mrc::sim {

// Cuts a workload's file into words. ":", "{", "}" and "->" are words by themselves, and comments
// are as in the shell or in C++. Its methods throw BadLine.
class Scanner {
public:
    // The separators count as white space.
    explicit Scanner(std::string_view text, std::string_view separators = "");

    // "" at the end of the file.
    std::string_view peek() const { return next_; }
    bool line_has_more() const { return !next_.empty() && next_line_ == line_; }
    // Of the last word that was taken.
    size_t line() const { return line_; }

    std::string_view take();
    // Takes the next word if it is this one, in any letter case.
    bool accept(std::string_view word);
    void expect(std::string_view word);
    double number(const Quantity& quantity, double most);
    uint32_t count(uint32_t most = ~0U) { return static_cast<uint32_t>(number(a_count, most)); }
    // Of a flow. Even an empty message takes a packet.
    uint64_t size();
    Time time(Time unit);

    [[noreturn]] void refuse(const std::string& cause) const { throw BadLine(line_, cause); }
    [[noreturn]] void refuse_next(std::string_view expected);

private:
    bool at_separator() const;
    bool at_comment() const;
    size_t punctuation() const;
    void skip(size_t bytes);
    void find_next();

    std::string_view rest_;
    std::string_view separators_;
    std::string_view next_;
    size_t line_ = 1;
    size_t next_line_ = 1;
};

}  // namespace mrc::sim
