// SPDX-License-Identifier: BSD-2-Clause

#pragma once

#include <cstdio>
#include <cstdlib>

namespace mrc::test {

// libFuzzer saves the input of an abort.
inline void require(bool holds, const char* invariant) {
    if (!holds) {
        std::fprintf(stderr, "broken invariant: %s\n", invariant);
        std::abort();
    }
}

}  // namespace mrc::test
