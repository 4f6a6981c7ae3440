// SPDX-License-Identifier: BSD-2-Clause
//
// How files and results spell the enumerations, each in its own order.

#pragma once

#include <array>
#include <string_view>

#include "scenario.h"

namespace mrc::sim {

template <typename... Words>
constexpr auto words(Words... each) {
    return std::array{std::string_view(each)...};
}

constexpr auto names_of(Routing) {
    return words("ecmp", "source", "adaptive", "flowlet", "conga", "drill", "conweave");
}

constexpr auto names_of(Overflow) {
    return words("trim", "drop", "pause", "credit");
}

constexpr auto names_of(Tier) {
    return words("host", "spine", "core");
}

constexpr auto names_of(Direction) {
    return words("up", "down");
}

constexpr auto names_of(Pattern) {
    return words("permutation", "incast", "all-to-all", "ring-all-reduce", "listed", "poisson",
                 "matrix", "goal");
}

constexpr auto names_of(Operation) {
    return words("write", "send", "read");
}

constexpr auto names_of(Protocol) {
    return words("mrc", "roce", "irn", "uet-rod", "uet-rud", "uet-rudi", "uet-uud", "srd", "strack",
                 "mp-rdma");
}

constexpr auto names_of(Policy) {
    return words("recycle", "skip", "oblivious", "single");
}

constexpr auto names_of(Controller) {
    return words("measured", "nscc", "rccc", "nscc+rccc", "dcqcn", "swift", "csig", "srd",
                 "mp-rdma");
}

constexpr auto names_of(Congestion) {
    return words("measured", "configured", "off", "default");
}

template <typename Enum>
constexpr std::string_view name_of(Enum value) {
    return names_of(value)[static_cast<size_t>(value)];
}

}  // namespace mrc::sim
