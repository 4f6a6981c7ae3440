// SPDX-License-Identifier: BSD-2-Clause
#include "mrcctl/terminal.h"

#include <unistd.h>

#include <cstdlib>
#include <numeric>
#include <span>
#include <system_error>

namespace mrc::ctl {
namespace {

bool wants_colour() {
    const char* refusal = std::getenv("NO_COLOR");
    const char* terminal = std::getenv("TERM");
    return output_is_terminal() && !(refusal && *refusal) &&
           !(terminal && std::string_view(terminal) == "dumb");
}

size_t visible_width(std::string_view cell) {
    size_t width = 0;
    for (size_t at = 0; at < cell.size(); ++at) {
        if (cell[at] == '\033') {
            at = std::min(cell.find('m', at), cell.size());
        } else {
            ++width;
        }
    }
    return width;
}

}  // namespace

bool output_is_terminal() {
    return isatty(STDOUT_FILENO) == 1;
}

std::string paint(Colour colour, std::string_view text) {
    static constexpr const char* kCodes[] = {"", "\033[1m", "\033[32m", "\033[33m", "\033[31m"};
    static const bool enabled = wants_colour();
    if (!enabled || colour == Colour::plain) {
        return std::string(text);
    }
    return kCodes[static_cast<size_t>(colour)] + std::string(text) + "\033[0m";
}

std::string paint_state(std::string_view state) {
    using enum Colour;
    static constexpr std::pair<std::string_view, Colour> kStates[] = {
        {"good", green},        {"online", green},    {"active", green},   {"alive", green},
        {"ok", green},          {"RTS", green},       {"skip", yellow},    {"denied", yellow},
        {"offline", yellow},    {"disabled", yellow}, {"warning", yellow}, {"assumed-bad", red},
        {"down", red},          {"dead", red},        {"error", red},      {"ERR", red},
        {"unverified", yellow}, {"lossy", yellow}};
    for (const auto& [name, colour] : kStates) {
        if (name == state) {
            return paint(colour, state);
        }
    }
    return std::string(state);
}

void print(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout)) {
        throw std::system_error(errno, std::generic_category(), "cannot write");
    }
}

std::string shorten(const std::string& text, size_t width) {
    if (text.size() <= width) {
        return text;
    }
    const size_t head = (width - 2) / 2;
    return text.substr(0, head) + ".." + text.substr(text.size() - (width - 2 - head));
}

Table::Table(std::vector<std::string> headings) {
    for (std::string& heading : headings) {
        heading = paint(Colour::bold, heading);
    }
    add(std::move(headings));
}

std::vector<size_t> Table::column_widths() const {
    std::vector<size_t> widths(rows_[0].size());
    for (const auto& row : rows_) {
        for (size_t column = 0; column < row.size(); ++column) {
            widths[column] = std::max(widths[column], visible_width(row[column]));
        }
    }
    return widths;
}

void Table::fit(size_t width, std::initializer_list<size_t> columns) {
    constexpr size_t kNarrowest = 8;
    for (const size_t column : columns) {
        const std::vector<size_t> widths = column_widths();
        const size_t total = std::accumulate(widths.begin(), widths.end(), 2 * (widths.size() - 1));
        const size_t excess = std::min(total - std::min(total, width), widths[column]);
        for (auto& row : std::span(rows_).subspan(1)) {
            row[column] = shorten(row[column], std::max(widths[column] - excess, kNarrowest));
        }
    }
}

std::string Table::text(std::string_view indent) const {
    std::string text;
    if (empty()) {
        return text;
    }
    const std::vector<size_t> widths = column_widths();
    for (const auto& row : rows_) {
        text += indent;
        for (size_t column = 0; column < row.size(); ++column) {
            text.append(row[column]).append(widths[column] + 2 - visible_width(row[column]), ' ');
        }
        text.erase(text.find_last_not_of(' ') + 1) += '\n';
    }
    return text;
}

}  // namespace mrc::ctl
