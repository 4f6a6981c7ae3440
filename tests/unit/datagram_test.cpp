// SPDX-License-Identifier: BSD-2-Clause
//
// The sender of a UD QP and a device's filter of repeats, alone and joined by parallel paths.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "support/datagram_sender.h"

namespace mrc::test {
namespace {

constexpr u32 window = MRC_DATAGRAM_WINDOW;
constexpr u64 patience = MRC_DATAGRAM_PATIENCE_NS;
constexpr u32 most_copies = 16;
constexpr u32 peer = 0x51c3a207;
constexpr u32 other_peer = peer + 1;

struct Fabric {
    u32 planes = 4;
    // Whether a path follows from the packet's entropy, as in ECMP, or from its EV's index.
    bool hashes = false;
    u32 dead = 0;  // bit N: path N
    u32 dead_for_acks = 0;
    u32 loss_percent = 0;
    u32 duplication_percent = 0;
    u64 delay = 50 * us;
    u64 jitter = 0;
};

// Each datagram carries its number as its immediate.
class Link {
public:
    explicit Link(const Fabric& given, u32 seed = 1, u32 first_psn = 0)
        : fabric(given), random_(seed), sender(host, static_cast<u32>(random_()), first_psn) {}

    void send(u32 count = 1, u64 gap = 100 * us) {
        for (; count > 0; count--) {
            if (const auto output = sender.send(peer, posted++)) {
                transmit(*output);
            }
            run_for(gap);
        }
    }

    void run_for(u64 duration) {
        const u64 deadline = host.now + duration;
        for (u64 next = next_event(); next <= deadline; next = next_event()) {
            host.now = std::max(host.now, next);
            if (!flying_.empty() && flying_.begin()->first <= host.now) {
                arrive(flying_.extract(flying_.begin()).mapped());
            }
            while (const auto output = sender.resend()) {
                transmit(*output);
            }
        }
        host.now = deadline;
    }

    u64 count(mrc_counter counter) const { return host.counters[counter]; }

    bool delivered_each_once() const {
        return delivered.size() == posted &&
               std::set(delivered.begin(), delivered.end()).size() == posted;
    }

    Fabric fabric;
    Host host;
    u32 posted = 0;
    std::vector<u32> delivered;
    std::vector<u32> paths_taken;  // by each copy of a datagram
    u32 repeats = 0;
    std::function<bool(const mrc_packet&)> loses = [](const mrc_packet&) { return false; };

private:
    u64 next_event() const {
        return std::min(sender.wake_ns(), flying_.empty() ? UINT64_MAX : flying_.begin()->first);
    }

    void transmit(const mrc_output& output) {
        const bool is_ack = output.packet.opcode == MRC_OP_DATAGRAM_ACK;
        const u32 path =
            (fabric.hashes ? output.entropy * 0x9e3779b1U >> 16 : output.ev_index) % fabric.planes;
        if (!is_ack) {
            paths_taken.push_back(path);
        }
        if (((is_ack ? fabric.dead_for_acks : fabric.dead) >> path & 1) != 0 ||
            random_() % 100 < fabric.loss_percent || loses(output.packet)) {
            return;
        }
        for (int copies = random_() % 100 < fabric.duplication_percent ? 2 : 1; copies > 0;
             copies--) {
            flying_.emplace(host.now + fabric.delay + random_() % (fabric.jitter + 1), output);
        }
    }

    void arrive(const mrc_output& output) {
        const mrc_packet& packet = output.packet;
        if (packet.opcode == MRC_OP_DATAGRAM_ACK) {
            EXPECT_TRUE(sender.take_ack(packet, peer));
            return;
        }
        if (mrc_datagram_filter_admit(filter_.get(), host.now, packet.datagram.session, &packet)) {
            delivered.push_back(packet.datagram.immediate);
        } else {
            repeats++;
        }
        transmit(ack_of(output));
    }

    std::mt19937 random_;
    std::unique_ptr<mrc_datagram_filter> filter_ = std::make_unique<mrc_datagram_filter>();
    std::multimap<u64, mrc_output> flying_;

public:
    DatagramSender sender;
};

size_t distinct(const std::vector<u32>& values) {
    return std::set(values.begin(), values.end()).size();
}

TEST(Datagrams, arrive_exactly_once_through_loss_duplication_and_reordering) {
    u64 resends = 0;
    u64 repeats = 0;
    for (u32 seed = 1; seed <= 60; seed++) {
        SCOPED_TRACE(seed);
        Link link({.hashes = seed % 2 == 0,
                   .loss_percent = seed % 11,
                   .duplication_percent = seed % 3 * 15,
                   .jitter = seed % 4 * ms},
                  seed, MRC_PSN_MASK - seed);
        link.send(2 * window, ms);
        link.run_for(patience);
        ASSERT_TRUE(link.delivered_each_once());
        ASSERT_EQ(link.count(MRC_CNT_EXT_DATAGRAMS_ABANDONED), 0U);
        ASSERT_EQ(link.host.bytes_taken, 0U);
        ASSERT_EQ(link.sender.wake_ns(), MRC_NEVER);
        resends += link.count(MRC_CNT_EXT_DATAGRAM_RESENDS);
        repeats += link.repeats;
    }
    EXPECT_GT(resends, 0U);
    EXPECT_GT(repeats, 0U);
}

TEST(Datagrams, keep_one_path_and_their_order_across_the_wrap_of_the_psn) {
    Link link({.hashes = true}, 1, MRC_PSN_MASK - window);
    link.send(3 * window, 10 * us);
    link.run_for(patience);
    EXPECT_TRUE(link.delivered_each_once());
    EXPECT_TRUE(std::ranges::is_sorted(link.delivered));
    EXPECT_EQ(distinct(link.paths_taken), 1U);
    EXPECT_EQ(link.count(MRC_CNT_EXT_TX_DATAGRAMS), 3 * window);
    EXPECT_EQ(link.count(MRC_CNT_EXT_DATAGRAM_RESENDS), 0U);
}

TEST(Datagrams, keep_their_path_if_a_later_one_has_arrived_on_it) {
    Link link({});
    link.loses = [](const mrc_packet& packet) { return packet.psn == 5 && !packet.resent; };
    link.send(10);
    link.run_for(patience);
    EXPECT_TRUE(link.delivered_each_once());
    EXPECT_EQ(link.count(MRC_CNT_EXT_DATAGRAM_RESENDS), 1U);
    EXPECT_EQ(distinct(link.paths_taken), 1U);
}

TEST(Datagrams, leave_a_dead_path_together_and_stay_off_it) {
    Link link({});
    link.send(10);
    link.fabric.dead = 1U << link.paths_taken[0];
    link.paths_taken.clear();
    link.send(8, us);
    link.run_for(50 * ms);
    link.send(20);
    link.run_for(patience);
    EXPECT_TRUE(link.delivered_each_once());
    EXPECT_TRUE(std::ranges::is_sorted(link.delivered));
    EXPECT_EQ(link.count(MRC_CNT_EXT_DATAGRAM_RESENDS), 8U);
    EXPECT_EQ(distinct(link.paths_taken), 2U);
}

TEST(Datagrams, find_the_one_plane_that_lives) {
    constexpr u32 planes = 8;
    for (u32 alive = 0; alive < planes; alive++) {
        Link link({.planes = planes, .dead = ~(1U << alive)});
        link.send();
        link.run_for(patience);
        EXPECT_TRUE(link.delivered_each_once()) << "plane " << alive;
        EXPECT_EQ(distinct(link.paths_taken), link.paths_taken.size()) << "one was tried twice";
    }
}

TEST(Datagrams, move_their_acks_off_a_dead_path_too) {
    u32 repeats = 0;
    for (u32 seed = 1; seed <= 16; seed++) {
        Link link({.hashes = true, .dead_for_acks = 1U << seed % 4}, seed);
        link.send();
        link.run_for(patience);
        const u64 resends = link.count(MRC_CNT_EXT_DATAGRAM_RESENDS);
        link.send(20);
        link.run_for(patience);
        EXPECT_TRUE(link.delivered_each_once());
        EXPECT_EQ(link.count(MRC_CNT_EXT_DATAGRAMS_ABANDONED), 0U);
        EXPECT_EQ(link.count(MRC_CNT_EXT_DATAGRAM_RESENDS), resends);
        repeats += link.repeats;
    }
    EXPECT_GT(repeats, 0U);
}

TEST(Datagrams, are_given_up_in_bounded_time_whatever_the_rtt) {
    for (const u64 delay : {10 * us, 5 * ms, 400 * ms}) {
        Link link({.delay = delay});
        link.send(1, 2 * patience);
        link.fabric.dead = ~0U;
        link.paths_taken.clear();
        link.send(1, patience);
        EXPECT_EQ(link.count(MRC_CNT_EXT_DATAGRAMS_ABANDONED), 1U) << delay;
        EXPECT_GT(link.paths_taken.size(), 1U);
        EXPECT_LE(link.paths_taken.size(), most_copies);
        EXPECT_EQ(link.sender.wake_ns(), MRC_NEVER);
        EXPECT_EQ(link.host.bytes_taken, 0U);
    }
}

TEST(Datagrams, learn_a_long_rtt_and_then_need_no_resends) {
    Link link({.delay = 40 * ms});
    link.send(1, 200 * ms);
    const u64 resends = link.count(MRC_CNT_EXT_DATAGRAM_RESENDS);
    EXPECT_GT(resends, 0U);
    link.send(20, 200 * ms);
    EXPECT_TRUE(link.delivered_each_once());
    EXPECT_EQ(link.count(MRC_CNT_EXT_DATAGRAM_RESENDS), resends);
}

TEST(Datagrams, that_wait_in_a_queue_are_not_resent) {
    Host host;
    DatagramSender sender(host);
    std::vector<mrc_output> queue;
    queue.reserve(100);
    for (u32 number = 0; number < 100; number++) {
        queue.push_back(sender.send(peer, number).value());
    }
    for (const mrc_output& output : queue) {
        host.now += ms;
        EXPECT_FALSE(sender.resend());
        sender.take_ack(ack_of(output).packet, peer);
    }
    EXPECT_EQ(host.bytes_taken, 0U);
}

TEST(Datagrams, beyond_the_window_push_out_the_oldest) {
    Host host;
    DatagramSender sender(host);
    for (u32 number = 0; number < window + 10; number++) {
        ASSERT_TRUE(sender.send(peer, number));
    }
    EXPECT_EQ(host.counters[MRC_CNT_EXT_DATAGRAMS_ABANDONED], 10U);
    host.now = sender.wake_ns();
    for (u32 number = 10; number < window + 10; number++) {
        ASSERT_EQ(sender.resend().value().packet.datagram.immediate, number);
    }
    EXPECT_FALSE(sender.resend());
    sender.release();
    EXPECT_EQ(host.bytes_taken, 0U);
}

TEST(Datagrams, to_a_dead_peer_leave_the_path_to_another_alone) {
    Host host;
    DatagramSender sender(host);
    const mrc_output before = sender.send(other_peer, 0).value();
    sender.take_ack(ack_of(before).packet, other_peer);
    const mrc_output lost = sender.send(peer, 1).value();
    host.now = sender.wake_ns();
    EXPECT_NE(sender.resend().value().entropy, lost.entropy);
    EXPECT_EQ(sender.send(other_peer, 2).value().entropy, before.entropy);
}

TEST(Datagrams, leave_a_dead_path_although_a_peer_with_the_same_route_answers) {
    constexpr u32 sharing_peer = peer + MRC_DATAGRAM_ROUTES;
    Host host;
    DatagramSender sender(host);
    const mrc_output lost = sender.send(peer, 0).value();
    host.now += 100 * us;
    sender.take_ack(ack_of(sender.send(sharing_peer, 1).value()).packet, sharing_peer);
    host.now = sender.wake_ns();
    EXPECT_NE(sender.resend().value().entropy, lost.entropy);
}

TEST(Datagrams, heed_only_the_ack_of_their_session_psn_and_peer) {
    Host host;
    DatagramSender sender(host);
    const mrc_packet ack = ack_of(sender.send(peer, 0).value()).packet;
    mrc_packet of_another_session = ack;
    of_another_session.datagram.session++;
    mrc_packet of_another_round = ack;
    of_another_round.psn += window;
    EXPECT_FALSE(sender.take_ack(of_another_session, peer));
    sender.take_ack(of_another_round, peer);
    sender.take_ack(ack, other_peer);
    EXPECT_NE(host.bytes_taken, 0U);
    EXPECT_TRUE(sender.take_ack(ack, peer));
    EXPECT_EQ(host.bytes_taken, 0U);
}

TEST(Datagrams, stay_in_memory_while_they_are_being_sent) {
    Host host;
    DatagramSender sender(host);
    sender.while_sending = [&](const mrc_output& output) {
        sender.take_ack(ack_of(output).packet, peer);
        EXPECT_NE(host.bytes_taken, 0U);
    };
    ASSERT_TRUE(sender.send(peer, 0));
    EXPECT_EQ(host.bytes_taken, 0U);
    EXPECT_EQ(sender.wake_ns(), MRC_NEVER);
}

TEST(Datagrams, are_lost_and_counted_when_there_is_no_memory) {
    Link link({});
    link.host.out_of_memory = [&] { return link.posted == 2; };
    link.send(3);
    link.run_for(patience);
    EXPECT_EQ(link.delivered, (std::vector<u32>{0, 2}));
    EXPECT_EQ(link.count(MRC_CNT_TX_NO_MEMORY), 1U);
}

class Filter : public testing::Test {
protected:
    // All senders fall into one set.
    bool admits(u32 sender, u32 psn, bool resent) {
        const mrc_packet packet{.psn = psn & MRC_PSN_MASK, .resent = resent};
        return mrc_datagram_filter_admit(filter_.get(), now, u64{sender} * MRC_FILTER_SETS,
                                         &packet);
    }

    u64 now = second;

private:
    std::unique_ptr<mrc_datagram_filter> filter_ = std::make_unique<mrc_datagram_filter>();
};

TEST_F(Filter, takes_each_psn_of_the_window_once_in_any_order) {
    constexpr u32 highest = MRC_PSN_MASK + window / 2;
    for (u32 back = 0; back < window; back++) {
        EXPECT_TRUE(admits(0, highest - back, true)) << back;
    }
    for (u32 back = 0; back < 2 * window; back++) {
        EXPECT_FALSE(admits(0, highest - back, false)) << back;
    }
}

TEST_F(Filter, clears_the_psns_that_a_sender_has_passed) {
    u32 psn = 0;
    for (const u32 jump : {2U, 64U, window - 1, window, window + 1, 100000U}) {
        for (const u32 end = psn + window; psn != end; psn++) {
            ASSERT_TRUE(admits(0, psn, false));
        }
        psn += jump;
        ASSERT_TRUE(admits(0, psn - 1, false));
        for (u32 back = 1; back < window; back++) {
            ASSERT_EQ(admits(0, psn - 1 - back, true), back < jump) << jump << " " << back;
        }
    }
}

TEST_F(Filter, remembers_a_sender_for_longer_than_it_resends) {
    EXPECT_TRUE(admits(0, 7, false));
    EXPECT_TRUE(admits(1, 7, true));
    now += 2 * patience - 1;
    EXPECT_FALSE(admits(0, 7, true));
}

TEST_F(Filter, that_has_forgotten_a_sender_takes_only_first_copies_for_a_while) {
    for (u32 sender = 0; sender <= MRC_FILTER_WAYS; sender++) {
        EXPECT_TRUE(admits(sender, 7, false));
        now += ms;
    }
    EXPECT_FALSE(admits(0, 7, true));
    EXPECT_TRUE(admits(0, 8, false));
    EXPECT_FALSE(admits(0, 7, true));
    EXPECT_TRUE(admits(0, 9, true));
    now += 2 * patience;
    EXPECT_TRUE(admits(100, 7, true));
}

TEST_F(Filter, never_doubles_a_resend_however_many_senders_come) {
    for (u32 seed = 1; seed <= 20; seed++) {
        std::mt19937 random(seed);
        std::vector<std::vector<u64>> sent_at(1 + seed);
        std::set<std::pair<u32, u32>> delivered;
        u32 repairs = 0;
        now += 4 * patience;
        for (int step = 0; step < 3000; step++) {
            now += random() % (10 * ms << seed % 4);
            const u32 sender = random() % sent_at.size();
            std::vector<u64>& times = sent_at[sender];
            const bool resent = times.size() >= 4 && random() % 2 == 0;
            if (!resent) {
                times.push_back(now);
            }
            const u32 psn = times.size() - 1 - (resent ? random() % 4 : 0);
            if (now - times[psn] < patience && random() % 4 != 0 && admits(sender, psn, resent)) {
                ASSERT_TRUE(delivered.emplace(sender, psn).second) << "seed " << seed;
                repairs += resent;
            }
        }
        EXPECT_GT(repairs, 0U) << "seed " << seed;
    }
}

}  // namespace
}  // namespace mrc::test
