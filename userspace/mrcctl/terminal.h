// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mrc::ctl {

enum class Colour { plain, bold, green, yellow, red };

bool output_is_terminal();
// Only on a terminal, and unless NO_COLOR is set or TERM is dumb.
std::string paint(Colour colour, std::string_view text);
// In the colour that goes with a state such as "online" or "denied".
std::string paint_state(std::string_view state);
// Writes to standard output at once. Throws if it cannot.
void print(std::string_view text);
// Leaves out its middle, if it is wider. It must have no colour.
std::string shorten(const std::string& text, size_t width);

class Table {
public:
    explicit Table(std::vector<std::string> headings);

    void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
    bool empty() const { return rows_.size() == 1; }
    // Shortens these columns, in this order, until no row is wider. They must have no colour.
    void fit(size_t width, std::initializer_list<size_t> columns);
    // Nothing, not even the headings, if it is empty.
    std::string text(std::string_view indent = "") const;

private:
    std::vector<size_t> column_widths() const;

    std::vector<std::vector<std::string>> rows_;
};

}  // namespace mrc::ctl
