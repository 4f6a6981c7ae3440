// SPDX-License-Identifier: BSD-2-Clause
//
// An RC QP's writes land in order however they arrive, and a fence orders those of any QP.

#include <algorithm>
#include <cstring>

#include "support/fixture.h"
#include "support/raw_sender.h"

namespace selftest {
namespace {

constexpr int kRelaxed = Buffer::kWritable | IBV_ACCESS_RELAXED_ORDERING;
constexpr size_t kOrderRounds = 30;
constexpr size_t kDataBytes = 32 * kKiB;
const std::string kHeldKib = "/sys/module/rdma_mrc/parameters/held_kib";

class Order : public testing::Test {
protected:
    void SetUp() override {
        fabric::use("skew4");
        fabric::shape("impair all --loss 1");
    }

    // Writes data and then a flag, and counts the rounds in which the flag showed first.
    static size_t early_flags(Connection& connection, const std::function<void(Write)>& post,
                              const std::function<void()>& complete, unsigned int flag_flags) {
        const std::span<uint8_t> sent = connection.a.buffer.bytes.first(kDataBytes + 1);
        const volatile uint8_t* flag = &connection.b.buffer.bytes[kDataBytes];
        size_t early = 0;
        for (uint8_t round = 1; round <= kOrderRounds; round++) {
            std::ranges::fill(sent, round);
            post({.length = kDataBytes, .flags = 0});
            post({.offset = kDataBytes, .length = 1, .flags = IBV_SEND_SIGNALED | flag_flags});
            await("the flag", [&] { return *flag == round; });
            std::atomic_thread_fence(std::memory_order_acquire);
            early += !std::ranges::equal(sent, connection.b.buffer.bytes.first(sent.size()));
            complete();
        }
        return early;
    }

    static size_t early_flags(Connection& connection, unsigned int flag_flags = 0) {
        return early_flags(
            connection, [&](const Write& write) { connection.post(write); },
            [&] { connection.complete(); }, flag_flags);
    }

    // All to B's first bytes, each from another part of A's buffer.
    static void overwrite(Connection& connection, size_t length) {
        constexpr size_t kWrites = 8;
        for (size_t index = 0; index < kWrites; index++) {
            connection.post_edited({.offset = index * length, .length = length}, [&](auto& wr) {
                wr.wr.rdma.remote_addr = connection.b.buffer.address();
            });
        }
        connection.expect(0, (kWrites - 1) * length, length);
        connection.complete();
    }

    // Every copy of the packet with this PSN is lost, so that all behind it must wait.
    static void lose_psn(uint32_t psn) {
        fabric::extend(
            "nft 'table inet selftest { chain lose { type filter hook input priority 0; "
            "udp dport 4971 @th,64,8 0xc6-0xcb @th,136,24 " +
                std::to_string(psn) + " drop; }; }'",
            "nft delete table inet selftest");
    }

    static void stop_losing() { run("nft flush chain inet selftest lose"); }

    static void limit_held_packets(int kib) {
        EXPECT_EQ(run("cat " + kHeldKib), "65536\n");
        fabric::extend("echo " + std::to_string(kib) + " >" + kHeldKib, "echo 65536 >" + kHeldKib);
    }
};

TEST_F(Order, flag_never_shows_before_the_data) {
    Connection connection;
    EXPECT_EQ(early_flags(connection), 0U);
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.b.counters["rx_held"], kOrderRounds);
}

TEST_F(Order, last_write_to_an_address_stays) {
    Connection connection;
    for (size_t round = 0; round < kOrderRounds; round++) {
        fill_pattern(connection.a.buffer.bytes.first(64 * kKiB), round);
        overwrite(connection, round % 2 ? 8 : 6000);
        ASSERT_TRUE(connection.intact());
    }
    EXPECT_GE(connection.b.counters["rx_held"], kOrderRounds);
}

TEST_F(Order, relaxed_region_takes_packets_as_they_come) {
    Connection connection({.access = kRelaxed});
    connection.stream(16, 64 * kKiB);
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.b.counters["rx_out_of_order"], 1U);
    EXPECT_EQ(connection.b.counters["rx_held"], 0U);
}

TEST_F(Order, flag_in_an_ordered_region_waits_for_data_in_a_relaxed_one) {
    Connection connection({.access = kRelaxed});
    const Mr ordered(ibv_reg_mr(connection.b.port.pd.get(), &connection.b.buffer.bytes[kDataBytes],
                                1, Buffer::kWritable));
    const auto post = [&](const Write& write) {
        connection.post_edited(write, [&](auto& wr) {
            wr.wr.rdma.rkey = write.offset ? ordered->rkey : wr.wr.rdma.rkey;
        });
    };
    EXPECT_EQ(early_flags(
                  connection, post, [&] { connection.complete(); }, 0),
              0U);
    EXPECT_GE(connection.b.counters["rx_held"], 1U);
    EXPECT_LE(connection.b.counters["rx_held"], kOrderRounds);
}

TEST_F(Order, fence_orders_writes_to_a_relaxed_region) {
    Connection connection({.access = kRelaxed});
    EXPECT_EQ(early_flags(connection, IBV_SEND_FENCE), 0U);
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.b.counters["rx_out_of_order"], 1U);
}

TEST_F(Order, fence_orders_the_writes_of_an_mrc_qp) {
    Connection connection({.access = kRelaxed, .connected = false});
    RawSender sender(connection, MRC_QP_KIND_MRC);
    sender.connect();
    const auto post = [&](const Write& write) { ASSERT_EQ(sender.try_post(write), 0); };
    const auto complete = [&] { ASSERT_EQ(sender.await_status(), IBV_WC_SUCCESS); };
    EXPECT_EQ(early_flags(connection, post, complete, IBV_SEND_FENCE), 0U);
    EXPECT_GE(connection.b.counters["rx_out_of_order"], 1U);
}

TEST_F(Order, nothing_behind_a_failed_write_lands) {
    lose_psn(100);
    Connection connection({.path = {.first_psn = 100}});
    connection.post({.length = 8});
    connection.post_edited({.offset = 8, .length = 8}, [](auto& wr) { wr.wr.rdma.rkey++; });
    connection.post_edited({.offset = 16, .length = 8});
    connection.b.counters.await_rise("rx_held", 2);
    // The one NAK must arrive.
    fabric::shape("repair all");
    stop_losing();

    EXPECT_EQ(connection.await_next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(connection.await_first_failure(), IBV_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(connection.intact());
}

TEST_F(Order, long_backlog_is_placed_with_no_further_arrival) {
    constexpr size_t kPackets = 1000;
    lose_psn(100);
    Connection connection(
        {.bytes = kPackets * 256, .path = {.mtu = IBV_MTU_256, .first_psn = 100}});
    connection.post({.length = kPackets * 256});
    connection.b.counters.await_rise("rx_held", kPackets - 1);
    EXPECT_EQ(std::ranges::count(connection.b.buffer.bytes, Buffer::kBlank), kPackets * 256);
    stop_losing();
    connection.complete();
    EXPECT_TRUE(connection.intact());
}

TEST_F(Order, held_packets_go_with_their_qp_and_never_reach_a_region_that_is_gone) {
    lose_psn(100);
    Connection reset({.path = {.first_psn = 100}});
    Connection orphaned({.path = {.first_psn = 100}});
    reset.post_edited({.length = 16 * kKiB});
    orphaned.post_edited({});
    orphaned.post_edited({.length = 16 * kKiB});
    reset.b.counters.await_rise("rx_held", 7);
    reset.reset();
    orphaned.b.buffer.mr.reset();
    fabric::shape("repair all");
    stop_losing();

    EXPECT_EQ(orphaned.await_first_failure(), IBV_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(orphaned.intact());
    EXPECT_TRUE(reset.intact());
}

TEST_F(Order, holds_with_no_room_to_hold_and_spends_no_retry) {
    limit_held_packets(0);
    Connection connection({.path = {.retry_count = 0}});
    EXPECT_EQ(early_flags(connection), 0U);
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_held"], 0U);
    EXPECT_GE(connection.b.counters["rx_no_buffer"], 1U);
}

TEST_F(Order, stalled_qp_takes_half_of_the_room_and_starves_no_other) {
    constexpr size_t kRoomKib = 2048;
    limit_held_packets(kRoomKib);
    lose_psn(100);
    Connection stalled({.bytes = 4 * kMiB, .path = {.first_psn = 100}});
    stalled.post({.length = 4 * kMiB});
    stalled.b.counters.await_rise("rx_no_buffer");
    // A packet of 4 KiB takes a little more, or up to four times that by the allocator's sizes.
    EXPECT_LE(stalled.b.counters["rx_held"], kRoomKib / 2 / 4);
    EXPECT_GE(stalled.b.counters["rx_held"], kRoomKib / 2 / 18);

    Connection other;
    EXPECT_EQ(early_flags(other), 0U);
    EXPECT_GE(other.b.counters["rx_held"], kOrderRounds);
    stop_losing();
    stalled.complete();
    EXPECT_TRUE(stalled.intact());
}

using OrderOnOneLink = OnDirectLink;

// Two CPUs send and receive for one QP, so even here packets overtake each other.
TEST_F(OrderOnOneLink, last_write_to_an_address_stays) {
    constexpr size_t kLength = 64 * kKiB;
    constexpr size_t kWrites = 64;
    Connection connection({.bytes = kWrites * kLength});
    for (size_t round = 0; round < 10; round++) {
        for (size_t index = 0; index < kWrites; index++) {
            connection.post_edited({.offset = index * kLength, .length = kLength}, [&](auto& wr) {
                wr.wr.rdma.remote_addr = connection.b.buffer.address(index / 2 * kLength);
            });
            connection.expect(index / 2 * kLength, index * kLength, kLength);
        }
        connection.complete();
        ASSERT_TRUE(connection.intact());
    }
    EXPECT_EQ(connection.b.counters["rx_held"], connection.b.counters["rx_out_of_order"]);
}

}  // namespace
}  // namespace selftest
