// SPDX-License-Identifier: BSD-2-Clause
//
// The tracker against a plain array with an element for each PSN, and how trackers share a pool.

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <random>

#include "support/host.h"

namespace mrc::test {
namespace {

constexpr u32 widest = 255 * MRC_MPR_UNIT;

// Offers packets to a tracker as the responder does, and compares all that it says with the array.
// Packets are numbered from 0; the PSN wraps after the first few hundred.
class Comparison {
public:
    Comparison(Blocks& pool, u32 packets, u32 seed)
        : pool_(pool), random_(seed), first_psn_(-1 - random_() % 700), packets_(packets + 128) {
        const u32 message_length = std::array{1U, 3U, 16U, 300U}[seed % 4];
        for (Packet& packet : packets_) {
            if (random_() % message_length == 0) {
                packet.kind = random_() % 200 == 0 ? MRC_ARRIVAL_STOP : MRC_ARRIVAL_END;
            }
            packet.ack_request = random_() % 100 == 0;
        }
        mrc_tracker_init(&tracker, first_psn_);
    }
    Comparison(const Comparison&) = delete;
    Comparison& operator=(const Comparison&) = delete;
    ~Comparison() { mrc_tracker_release(&tracker, &pool_); }

    // Returns false if the packet is to be offered again. Its claim may be left open.
    bool offer(u32 index, size_t open_claims = 0) {
        if (index < next || packets_[index].held || std::ranges::count(claims_, index) > 0) {
            return true;
        }
        if (index - next >= widest) {
            return false;
        }
        const mrc_psn_state state = mrc_tracker_find(&tracker, &pool_, first_psn_ + index);
        EXPECT_NE(state, MRC_PSN_ARRIVED) << index;
        const bool guaranteed = index == next || (tracker.blocks == 0 && index - next < 64);
        const bool reserved = state == MRC_PSN_HAS_ROOM ||
                              mrc_tracker_make_room(&tracker, &pool_, first_psn_ + index);
        if (reserved) {
            claims_.push_back(index);
        } else {
            EXPECT_FALSE(guaranteed) << index;
            refusals++;
        }
        close_claims(open_claims);
        return reserved;
    }

    // Commits claims in a random order, down to this many. A few are abandoned instead.
    void close_claims(size_t keep) {
        while (claims_.size() > keep) {
            std::swap(claims_[random_() % claims_.size()], claims_.back());
            const u32 index = claims_.back();
            claims_.pop_back();
            if (keep > 0 && random_() % 50 == 0) {
                abandoned.push_back(index);
            } else {
                commit(index);
            }
        }
        if (claims_.empty()) {
            mrc_tracker_shrink(&tracker, &pool_);
        }
        compare();
    }

    mrc_tracker tracker{};
    u32 next = 0;
    u32 refusals = 0;
    std::vector<u32> abandoned;

private:
    struct Packet {
        mrc_arrival kind = MRC_ARRIVAL_MIDDLE;
        bool ack_request = false;
        bool held = false;
    };

    void commit(u32 index) {
        Packet& packet = packets_[index];
        end_ = std::max(end_, index + 1);
        if (index == next) {
            do {
                advance();
            } while (packets_[next].held);
            return;
        }
        mrc_tracker_mark(&tracker, &pool_, first_psn_ + index, packet.kind);
        packet.held = true;
        held_++;
        if (packet.ack_request) {
            mrc_tracker_request_ack(&tracker, first_psn_ + index);
            crowded_ |= ++requests_ > 2;
        }
    }

    void advance() {
        u32 messages = 0;
        u32 requests = 0;
        do {
            const Packet& packet = packets_[next++];
            held_ -= packet.held;
            messages += packet.held && packet.kind != MRC_ARRIVAL_MIDDLE;
            requests += packet.held && packet.ack_request;
        } while (packets_[next].held && packets_[next].kind != MRC_ARRIVAL_STOP);

        mrc_passed passed{};
        mrc_tracker_advance(&tracker, &pool_, &passed);
        EXPECT_EQ(passed.messages, messages) << "up to " << next;
        requests_ -= requests;
        // One amid others may wait for a later one's answer, but the last does not.
        if (requests == 0 || requests_ == 0 || !crowded_) {
            EXPECT_EQ(passed.ack_request, requests > 0) << "up to " << next;
        }
        crowded_ &= requests_ > 0;
    }

    void compare() {
        ASSERT_EQ(tracker.cack + 1, first_psn_ + next);
        ASSERT_EQ(tracker.ooo_count, held_);
        ASSERT_EQ(tracker.highest, end_ - next);

        const u32 index = next + random_() % (end_ - next + 64);
        ASSERT_EQ(mrc_tracker_find(&tracker, &pool_, first_psn_ + index) == MRC_PSN_ARRIVED,
                  packets_[index].held);
        if (random_() % 8 == 0) {
            compare_bitmap(random_() % 2 == 0 ? index : next);
        }
    }

    // It starts with the packet before this one.
    void compare_bitmap(u32 index) {
        const Packet* packets = packets_.data() + index;
        u64 bitmap = index == next || packets[-1].held;
        for (u32 bit = 1; bit < 64; bit++) {
            bitmap |= u64{packets[bit - 1].held} << bit;
        }
        ASSERT_EQ(mrc_tracker_bitmap(&tracker, &pool_, first_psn_ + index - 1), bitmap) << index;
    }

    Blocks& pool_;
    std::mt19937 random_;
    u32 first_psn_;
    std::vector<Packet> packets_;
    std::vector<u32> claims_;
    u32 end_ = 0;
    u32 held_ = 0;
    u32 requests_ = 0;
    bool crowded_ = false;  // there have been three requests at once since there was none
};

// Packets arrive in the order of this number.
using Order = double (*)(u32 index, u32 depth, std::mt19937& random);

double in_turn(u32 index, u32 /*depth*/, std::mt19937& /*random*/) {
    return index;
}

double alternate_missing(u32 index, u32 depth, std::mt19937& /*random*/) {
    return index + (index % 2 == 0 ? depth : 0);
}

double reversed(u32 index, u32 depth, std::mt19937& /*random*/) {
    return 2.0 * (index - index % depth) - index;
}

double one_path_far_behind(u32 index, u32 depth, std::mt19937& random) {
    return index + (random() % 16 == 0 ? depth : random() % 8);
}

double shuffled(u32 index, u32 depth, std::mt19937& random) {
    return index + random() % depth;
}

double rare_losses(u32 index, u32 depth, std::mt19937& random) {
    return index + (random() % 400 == 0 ? depth : random() % 3);
}

// Returns the number of refusals.
u32 deliver(Blocks& pool, Order order, u32 depth, u32 seed) {
    SCOPED_TRACE(testing::Message() << "depth " << depth << ", seed " << seed);
    const u32 packets = depth + 3000;
    std::mt19937 random(seed);
    std::multimap<double, u32> arrivals;
    for (u32 index = 0; index < packets; index++) {
        arrivals.emplace(order(index, depth, random), index);
    }

    Comparison comparison(pool, packets, seed);
    for (const auto& [time, index] : arrivals) {
        comparison.offer(index, seed % 3 == 0 ? random() % 6 : 0);
        if (!comparison.abandoned.empty() && random() % 4 == 0) {
            comparison.offer(comparison.abandoned.back());
            comparison.abandoned.pop_back();
        }
        if (testing::Test::HasFailure()) {
            return 0;
        }
    }
    // Whatever was refused gets in at the latest when its turn comes.
    comparison.close_claims(0);
    for (u32 index = 0; index < packets; index++) {
        EXPECT_TRUE(comparison.offer(index));
    }
    EXPECT_EQ(comparison.next, packets);
    EXPECT_EQ(pool.used, 0);
    return comparison.refusals;
}

struct Named {
    const char* name;
    Order order;
};

void PrintTo(const Named& named, std::ostream* stream) {
    *stream << named.name;
}

using Orders = testing::TestWithParam<Named>;

// Each depth needs one more level of the tree.
TEST_P(Orders, agree_with_a_plain_bitmap_and_fit_the_default_pool) {
    Blocks pool;
    u32 seed = 0;
    for (const u32 depth : {40U, 70U, 400U, 3000U}) {
        for (int run = 0; run < 4; run++) {
            EXPECT_EQ(deliver(pool, GetParam().order, depth, ++seed), 0U);
        }
    }
    EXPECT_EQ(deliver(pool, GetParam().order, 20'000, 2), 0U);
    EXPECT_EQ(deliver(pool, GetParam().order, widest - 1, 3), 0U);
    EXPECT_EQ(pool.peak == 0, GetParam().order == in_turn);
}

TEST_P(Orders, agree_with_a_plain_bitmap_when_the_pool_runs_out) {
    u32 refusals = 0;
    u32 seed = 0;
    for (const u16 blocks : {0, 1, 3, 5, 8, 13, 30}) {
        Blocks pool(blocks);
        refusals += deliver(pool, GetParam().order, 200, ++seed);
        refusals += deliver(pool, GetParam().order, 4000, ++seed);
    }
    EXPECT_EQ(refusals == 0, GetParam().order == in_turn);
}

INSTANTIATE_TEST_SUITE_P(
    Tracker, Orders,
    testing::Values(Named{"in_turn", in_turn}, Named{"alternate_missing", alternate_missing},
                    Named{"reversed", reversed}, Named{"one_path_far_behind", one_path_far_behind},
                    Named{"shuffled", shuffled}, Named{"rare_losses", rare_losses}));

// Leaves holes in every block, and so takes all that it can get. Returns how far it got.
u32 hoard(Comparison& hoarder, u32 limit = widest) {
    u32 index = 1;
    while (index < limit && hoarder.offer(index)) {
        index += 32;
    }
    return index;
}

TEST(Tracker, needs_blocks_for_holes_and_not_for_the_runs_between_them) {
    Blocks pool;
    Comparison comparison(pool, widest, 3);
    for (u32 index = 1; index < widest; index++) {
        comparison.offer(index);
    }
    EXPECT_LE(pool.peak, 10);
}

TEST(Tracker, can_track_its_capacity_in_the_worst_order) {
    for (const u16 blocks : {0, 12, 20, 50, 200, 1000}) {
        Blocks pool(blocks);
        Comparison comparison(pool, widest, blocks);
        const u32 capacity = mrc_tracker_capacity(&comparison.tracker, &pool);
        EXPECT_GE(hoard(comparison, capacity), capacity) << blocks;
    }
}

TEST(Tracker, busy_trackers_get_equal_shares) {
    Blocks pool(400);
    std::deque<Comparison> rivals;
    for (u32 seed = 0; seed < 9; seed++) {
        rivals.emplace_back(pool, widest, seed);
    }
    for (u32 index = 1; index < 5000; index += 32) {
        for (Comparison& rival : rivals) {
            rival.offer(index);
        }
    }
    for (const Comparison& rival : rivals) {
        EXPECT_NEAR(rival.tracker.blocks, 300.0 / 9, 2);
    }
}

TEST(Tracker, stalled_hoarders_leave_room_for_a_newcomer) {
    Blocks pool;
    std::deque<Comparison> hoarders;
    for (u32 seed = 0; seed < 100; seed++) {
        hoard(hoarders.emplace_back(pool, widest, seed));
    }
    EXPECT_GT(hoarders.back().refusals, 0U);

    Comparison newcomer(pool, widest, 1);
    EXPECT_GE(hoard(newcomer), 448U);
    hoarders.clear();
    EXPECT_EQ(pool.used, newcomer.tracker.blocks);
}

TEST(Range, halves_once_per_round_trip_and_regains_slowly) {
    mrc_range range;
    mrc_range_init(&range, 32);
    mrc_range_on_refusal(&range, 200, 100, 1024, MRC_MIN_RANGE);
    mrc_range_on_refusal(&range, 250, 199, 1024, MRC_MIN_RANGE);
    EXPECT_EQ(range.limit, 512);
    mrc_range_on_refusal(&range, 300, 200, 1024, MRC_MIN_RANGE);
    EXPECT_EQ(range.limit, 256);

    mrc_range_on_progress(&range, 255);
    EXPECT_EQ(range.limit, 256);
    mrc_range_on_progress(&range, 1);
    EXPECT_EQ(range.limit, 272);
    mrc_range_grant(&range, 1);
    EXPECT_EQ(range.limit, 128);
    mrc_range_on_refusal(&range, 400, 300, 5, MRC_MIN_RANGE);
    EXPECT_EQ(range.limit, MRC_MIN_RANGE);

    mrc_range_grant(&range, 32);
    for (int round = 0; round < 100; round++) {
        mrc_range_on_progress(&range, range.limit);
    }
    EXPECT_EQ(range.limit, 32 * MRC_MPR_UNIT);
}

}  // namespace
}  // namespace mrc::test
