// SPDX-License-Identifier: BSD-2-Clause
//
// RC's order between each two operations, while packets arrive in any.

#include "rc/fixture.h"

namespace selftest {
namespace {

constexpr size_t kSpan = 3 * kMtu;

// Posts an operation on the first bytes of B's buffer, and applies it to what both should hold.
void post_and_model(Pair& pair, ibv_wr_opcode opcode, size_t local, unsigned int flags) {
    Request request{.opcode = opcode, .local = local, .length = kSpan, .flags = flags};
    if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        uint64_t word = 0;
        std::memcpy(&word, pair.b.expected.data(), kWord);
        request = with_flags(fetch_add(1, local), flags);
        pair.a.expect_word(word, local);
        pair.b.expect_word(word + 1);
    } else if (opcode == IBV_WR_RDMA_READ) {
        pair.a.expect(kSpan, local, 0);
    } else {
        pair.b.expect(kSpan, 0, local);
    }
    if (opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
        pair.b.post_receive(kSpan);
    }
    pair.a.post(request);
}

using Order = UnderChaos;

// Only a Read may see what comes after it, and a fence forbids that.
TEST_F(Order, of_each_two_operations_is_that_of_posting) {
    constexpr ibv_wr_opcode kOpcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
                                          IBV_WR_SEND, IBV_WR_RDMA_READ,
                                          IBV_WR_ATOMIC_FETCH_AND_ADD};
    Pair pair;
    for (uint64_t round = 0; round < 100; round++) {
        const ibv_wr_opcode first = kOpcodes[round % 5];
        const ibv_wr_opcode second = kOpcodes[round / 5 % 5];
        const std::span<uint8_t> sources = pair.a.buffer.bytes.first(2 * kSpan);
        fill_pattern(sources, round);
        std::memcpy(pair.a.expected.data(), sources.data(), sources.size());

        post_and_model(pair, first, 0, 0);
        post_and_model(pair, second, kSpan, first == IBV_WR_RDMA_READ ? IBV_SEND_FENCE : 0);
        pair.a.complete_all();
        ASSERT_TRUE(pair.intact()) << "opcode " << first << ", then " << second;
    }
    EXPECT_GT(pair.b.counters["rx_held"], 0U);
    expect_chaos(pair);
}

TEST_F(Order, later_read_never_sees_older_memory) {
    constexpr size_t kReads = 16;
    Pair pair;
    auto* counter = reinterpret_cast<volatile uint64_t*>(pair.b.buffer.bytes.data());
    *counter = 0;
    const std::jthread writer([&](const std::stop_token& stop) {
        for (uint64_t value = 1; !stop.stop_requested(); value++) {
            *counter = value;
            std::this_thread::sleep_for(100us);
        }
    });
    for (int round = 0; round < 8; round++) {
        for (size_t index = 0; index < kReads; index++) {
            pair.a.post({IBV_WR_RDMA_READ, index * kWord, 0, kWord});
        }
        pair.a.complete_all();
        for (size_t index = 1; index < kReads; index++) {
            ASSERT_LE(pair.a.word((index - 1) * kWord), pair.a.word(index * kWord));
        }
    }
    EXPECT_GT(pair.a.word(), 0U);
    EXPECT_GT(pair.b.counters["tx_resends"], 0U);
}

TEST_F(Order, last_result_stays_in_a_buffer_that_several_share) {
    constexpr uint64_t kAdds = 16;
    Pair pair;
    pair.b.set_word(0);
    for (uint64_t round = 1; round <= 20; round++) {
        for (uint64_t index = 0; index < kAdds; index++) {
            pair.a.post(fetch_add(1));
        }
        pair.a.complete_all();
        ASSERT_EQ(pair.a.word(), round * kAdds - 1);
    }
    EXPECT_GT(pair.a.counters["rx_held"], 0U);
}

TEST_F(Order, fenced_send_carries_what_was_just_read) {
    Pair pair({.bytes = 128 * kKiB});
    for (size_t offset = 0; offset < 16 * kSpan; offset += kSpan) {
        pair.b.post_receive(kSpan, 64 * kKiB + offset);
        pair.a.post(read_of(kSpan, offset));
        pair.a.post(with_flags(send_of(kSpan, offset), IBV_SEND_FENCE));
    }
    pair.a.complete_all();
    pair.a.expect(16 * kSpan);
    pair.b.expect(16 * kSpan, 64 * kKiB, 0);
    EXPECT_TRUE(pair.intact());
}

TEST_F(Order, receive_completes_after_earlier_writes_even_to_a_relaxed_region) {
    Pair pair({.access = kAllRights | IBV_ACCESS_RELAXED_ORDERING});
    for (size_t offset = 0; offset < 20 * kSpan; offset += kSpan) {
        pair.b.post_receive(0);
        pair.a.post(write_of(kSpan, offset));
        pair.a.post(send_of(0));
        pair.b.await_receive();
        pair.b.expect(kSpan, offset, offset);
        ASSERT_TRUE(pair.intact());
    }
    pair.a.complete_all();
}

TEST_F(Order, sends_meet_their_own_receives_when_those_are_late) {
    Pair pair;
    for (size_t index = 0; index < 20; index++) {
        pair.a.post(send_of(kSpan - index, index * kSpan));
    }
    for (size_t index = 0; index < 20; index++) {
        std::this_thread::sleep_for(5ms);
        pair.b.post_receive(kSpan, index * kSpan);
        EXPECT_EQ(pair.b.await_receive().byte_len, kSpan - index);
        pair.b.expect(kSpan - index, index * kSpan, index * kSpan);
    }
    pair.a.complete_all();
    EXPECT_TRUE(pair.intact());
    EXPECT_EQ(pair.b.extension["ext_rx_sends"], 20U);
    EXPECT_GT(pair.b.extension["ext_tx_rnr_naks"], 0U);
}

}  // namespace
}  // namespace selftest
