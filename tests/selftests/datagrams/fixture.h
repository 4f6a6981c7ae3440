// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <algorithm>
#include <numeric>

#include "control/fixture.h"
#include "support/datagram_qp.h"

namespace selftest {

// Two UD QPs, of which A's is aimed at B's.
struct DatagramPair {
    explicit DatagramPair(const DatagramOptions& options = {}, const Place& from = {"mrc_a"},
                          const Place& to = {"mrc_b"})
        : a(from, options), b(to, options) {
        a.aim_at(b);
    }

    ibv_wc expect_delivery(const Datagram& datagram = {.length = 100}) {
        return selftest::expect_delivery(a, b, datagram);
    }

    DatagramQp a;
    DatagramQp b;
};

inline constexpr DatagramOptions kMany{.slots = 256, .slot_bytes = 256};

inline Datagram numbered(uint32_t number) {
    return {.length = 200, .offset = number, .immediate = number};
}

// Checks that each comes once with its bytes, and returns whether they came in order.
inline bool stream(DatagramPair& pair, uint32_t count) {
    pair.b.post_receives(count);
    for (uint32_t number = 0; number < count; number++) {
        pair.a.post(numbered(number));
    }
    std::vector<uint32_t> arrivals;
    for (uint32_t index = 0; index < count; index++) {
        pair.a.complete();
        const ibv_wc received = pair.b.await_receive();
        arrivals.push_back(be32toh(received.imm_data));
        EXPECT_TRUE(pair.b.holds(received, pair.a, numbered(arrivals.back())));
    }
    std::vector<uint32_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    const bool in_order = arrivals == all;
    std::ranges::sort(arrivals);
    EXPECT_EQ(arrivals, all);
    return in_order;
}

}  // namespace selftest
