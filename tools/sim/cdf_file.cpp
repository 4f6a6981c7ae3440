// SPDX-License-Identifier: BSD-2-Clause
//
// A distribution of flow sizes, as the traffic generators of HPCC and ConWeave have them: on each
// line a size, and the share of flows that are no larger.

#include <cmath>

#include "quoting.h"
#include "scanner.h"

namespace mrc::sim {
namespace {

// A title, or the names of the columns.
void skip_headings(Scanner& words) {
    while (!words.peek().empty() && std::isdigit(static_cast<uint8_t>(words.peek()[0])) == 0) {
        const std::string_view first = words.take();
        if (parse_quantity(first, a_number)) {
            words.refuse(in_quotes(first) + " is not a size");
        }
        while (words.line_has_more()) {
            words.take();
        }
    }
}

SizeCdf::Point read_point(Scanner& words) {
    constexpr const char* form =
        "a line must hold two numbers: a size in bytes, and a cumulative "
        "share, with a point for decimals";
    const double size = words.number(a_size, 0x1p40);
    if (!words.line_has_more()) {
        words.refuse(form);
    }
    const double share = words.number(a_number, 100.1);
    if (words.line_has_more()) {
        words.refuse(form);
    }
    return {size, share};
}

}  // namespace

SizeCdf parse_cdf(std::string_view text) {
    Scanner words(text, ",;|\"%");
    skip_headings(words);
    SizeCdf cdf{{read_point(words)}};
    while (!words.peek().empty()) {
        const SizeCdf::Point point = read_point(words);
        if (point.size < cdf.points.back().size || point.share < cdf.points.back().share) {
            words.refuse("this point is below the last; sizes and cumulative shares must rise");
        }
        cdf.points.push_back(point);
    }
    const double all = cdf.points.back().share;
    if (std::abs(all - 1) > 0.001 && std::abs(all - 100) > 0.1) {
        words.refuse(fmt::format("the last share is {}; it must be 1, or 100 in percent", all));
    }
    for (SizeCdf::Point& point : cdf.points) {
        point.share /= all;
    }
    if (cdf.mean() < 1) {
        words.refuse("the mean size is below one byte");
    }
    return cdf;
}

double SizeCdf::mean() const {
    double sum = points[0].size * points[0].share;
    for (size_t i = 1; i < points.size(); i++) {
        sum += (points[i - 1].size + points[i].size) / 2 * (points[i].share - points[i - 1].share);
    }
    return sum;
}

// The share is below 1.
double SizeCdf::size_at(double share) const {
    const auto above = std::partition_point(points.begin(), points.end(),
                                            [&](const Point& each) { return each.share <= share; });
    if (above == points.begin()) {
        return above->size;
    }
    const Point& below = above[-1];
    return below.size +
           (above->size - below.size) * (share - below.share) / (above->share - below.share);
}

}  // namespace mrc::sim
