// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <endian.h>

#include <ostream>

#include "support/connection.h"
#include "support/fabric.h"
#include "support/process.h"
#include "support/traffic.h"

inline void PrintTo(ibv_wc_status status, std::ostream* stream) {
    *stream << ibv_wc_status_str(status);
}

namespace selftest {

// Two hosts on one veth pair: a0 has fd00:a::2 and b0 has fd00:b::2.
class OnDirectLink : public testing::Test {
protected:
    void SetUp() override { fabric::use("direct"); }
};

// The same hosts, with four equal-cost paths between their switches.
class OnFourPaths : public testing::Test {
protected:
    void SetUp() override { fabric::use("spray4"); }
};

template <typename Fixture, typename Parameter>
class With : public Fixture, public testing::WithParamInterface<Parameter> {};

// Names each case of a suite by its parameter's `name`.
struct ByName {
    std::string operator()(const auto& info) const { return info.param.name; }
};

// The errno with which a call that creates an object failed, or 0 if it did not fail.
inline int refusal(const void* object) {
    return object ? 0 : errno;
}

}  // namespace selftest
