// SPDX-License-Identifier: BSD-2-Clause
//
// How long a burst may be, and when there is none.

#include <gtest/gtest.h>

#include "support/host.h"

namespace mrc::test {
namespace {

using Places = std::vector<u32>;

Places places_of(const std::vector<u32>& sizes, u32 limit = MRC_MAX_BURST_BYTES) {
    mrc_burst_plan burst{.limit = limit};
    Places places;
    places.reserve(sizes.size());
    for (const u32 size : sizes) {
        places.push_back(mrc_burst_add(&burst, size));
    }
    return places;
}

TEST(BurstPlan, ends_with_a_shorter_packet_and_before_a_longer_one) {
    EXPECT_EQ(places_of({1000, 1000, 500, 500, 500}), (Places{0, 1, 2, 0, 1}));
    EXPECT_EQ(places_of({500, 500, 1000, 1000}), (Places{0, 1, 0, 1}));
}

TEST(BurstPlan, keeps_to_its_limit) {
    EXPECT_EQ(places_of({1000, 1000, 1000, 1000, 1000}, 3000), (Places{0, 1, 2, 0, 1}));
    EXPECT_EQ(places_of({1000, 1000, 1000, 999}, 3998), (Places{0, 1, 2, 0}));
    EXPECT_EQ(places_of({1000, 1000}, 999), (Places{0, 0}));
}

TEST(BurstLimit, is_what_the_stream_sends_in_a_millisecond_within_bounds) {
    const mrc_burst_gate gate{};
    EXPECT_EQ(mrc_burst_limit(&gate, 100'000, 4 * ms), 25'000U);
    EXPECT_EQ(mrc_burst_limit(&gate, MRC_MIN_BURST_BYTES, ms), MRC_MIN_BURST_BYTES);
    EXPECT_EQ(mrc_burst_limit(&gate, MRC_MIN_BURST_BYTES - 1, ms), 0U);
    EXPECT_EQ(mrc_burst_limit(&gate, MRC_CC_MAX_WINDOW, 1), MRC_MAX_BURST_BYTES);
    EXPECT_EQ(mrc_burst_limit(&gate, MRC_CC_MAX_WINDOW, 0), 0U);
}

// Returns how many packets go singly after a loss.
u32 pause_after_loss(mrc_burst_gate& gate) {
    u32 packets = 0;
    for (mrc_burst_on_loss(&gate); mrc_burst_limit(&gate, 100'000, ms) == 0; packets++) {
        mrc_burst_on_sent(&gate, 1);
    }
    return packets;
}

TEST(BurstPause, doubles_while_bursts_keep_meeting_loss_and_starts_over_once_they_do_not) {
    mrc_burst_gate gate{};
    for (const u32 times : {1, 2, 4, 8, 16, 32, 64, 64}) {
        EXPECT_EQ(pause_after_loss(gate), times * MRC_BURST_PAUSE);
        mrc_burst_on_sent(&gate, MRC_BURST_PAUSE - 1);
    }
    mrc_burst_on_sent(&gate, 1);
    EXPECT_EQ(pause_after_loss(gate), MRC_BURST_PAUSE);
}

TEST(BurstPause, begins_anew_but_does_not_double_for_the_loss_of_a_single_packet) {
    mrc_burst_gate gate{};
    mrc_burst_on_loss(&gate);
    mrc_burst_on_sent(&gate, MRC_BURST_PAUSE - 1);
    EXPECT_EQ(pause_after_loss(gate), MRC_BURST_PAUSE);
}

}  // namespace
}  // namespace mrc::test
