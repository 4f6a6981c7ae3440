// SPDX-License-Identifier: BSD-2-Clause
//
// What a write carries, and where it lands.

#include <unistd.h>

#include <array>

#include "support/fixture.h"

namespace selftest {
namespace {

size_t bytes_in(ibv_mtu mtu) {
    return size_t{128} << mtu;
}

using PathMtu = With<OnDirectLink, ibv_mtu>;

TEST_P(PathMtu, every_length_lands_exactly) {
    const size_t mtu = bytes_in(GetParam());
    Connection connection({.path = {.mtu = GetParam()}});

    size_t offset = 0;
    uint64_t packets = 0;
    uint64_t bytes = 0;
    for (const size_t length : std::to_array<size_t>(
             {0, 1, 2, 3, mtu - 1, mtu, mtu + 1, 2 * mtu, 9 * mtu + 1, 9 * mtu + 2, 9 * mtu + 3})) {
        connection.post({.offset = offset, .length = length});
        const ibv_wc completion = connection.await_next();
        EXPECT_EQ(completion.status, IBV_WC_SUCCESS);
        EXPECT_EQ(completion.opcode, IBV_WC_RDMA_WRITE);
        EXPECT_EQ(completion.qp_num, connection.a.qp()->qp_num);
        ASSERT_TRUE(connection.intact()) << "after " << length << " bytes";
        // The gap shows padding that was placed with the payload.
        offset += length + 7;
        packets += std::max<size_t>(1, (length + mtu - 1) / mtu);
        bytes += length;
    }
    EXPECT_EQ(connection.a.counters["tx_data_packets"], packets);
    EXPECT_EQ(connection.a.counters["tx_data_bytes"], bytes);
    EXPECT_EQ(connection.b.counters["rx_data_packets"], packets);
    EXPECT_EQ(connection.b.counters["rx_data_bytes"], bytes);
}

TEST_P(PathMtu, many_sges_are_gathered_in_order) {
    Connection connection(
        {.queues = {.cap = {.max_send_wr = 4, .max_send_sge = 32}}, .path = {.mtu = GetParam()}});

    // Taken from the back of the buffer to the front, with every fifth one empty.
    std::array<ibv_sge, 32> sges{};
    size_t total = 0;
    for (size_t index = 0; index < sges.size(); index++) {
        const size_t offset = (sges.size() - index) * 7001;
        const size_t length = index % 5 ? 1 + index * index * 5 : 0;
        sges[index] = connection.a.buffer.sge(offset, length);
        connection.expect(total, offset, length);
        total += length;
    }
    connection.post_edited({}, [&](ibv_send_wr& request) {
        request.sg_list = sges.data();
        request.num_sge = sges.size();
    });
    connection.complete();
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_data_bytes"], total);
}

INSTANTIATE_TEST_SUITE_P(, PathMtu,
                         testing::Values(IBV_MTU_256, IBV_MTU_512, IBV_MTU_1024, IBV_MTU_2048,
                                         IBV_MTU_4096),
                         [](const auto& info) { return std::to_string(bytes_in(info.param)); });

using Writes = OnDirectLink;

TEST_F(Writes, one_long_message_outgrows_the_window) {
    Connection connection({.bytes = 8 * kMiB, .path = {.mtu = IBV_MTU_1024}});
    connection.write({.length = 8 * kMiB});
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_data_packets"], 8192U);
}

TEST_F(Writes, inline_data_is_copied_by_the_post_and_needs_no_key) {
    Connection connection(
        {.queues = {.cap = {.max_send_wr = 8, .max_send_sge = 2, .max_inline_data = 512}},
         .connected = false});

    // B answers nothing yet, so what arrives is read from the ring long after the post.
    connection.a.endpoint.connect(connection.b.endpoint.address(), {.mtu = IBV_MTU_256});
    size_t offset = 0;
    for (const uint32_t length : {1, 255, 257, 512}) {
        connection.expect(offset, offset, length);
        std::array<ibv_sge, 2> halves{{
            {.addr = connection.a.buffer.address(offset), .length = length / 2},
            {.addr = connection.a.buffer.address(offset + length / 2),
             .length = length - length / 2},
        }};
        connection.post_edited({.offset = offset, .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE},
                               [&](ibv_send_wr& request) {
                                   request.sg_list = halves.data();
                                   request.num_sge = halves.size();
                               });
        offset += 1000;
    }
    fill_pattern(connection.a.buffer.bytes, 0);
    connection.b.endpoint.connect(connection.a.endpoint.address(), {.mtu = IBV_MTU_256});

    connection.complete();
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_data_packets"], 6U);
}

TEST_F(Writes, empty_write_needs_no_address_or_key) {
    Connection connection;
    connection.b.post_receives(1);
    const Edit nowhere = [](ibv_send_wr& request) { request.wr.rdma = {}; };
    connection.post_edited({}, nowhere);
    connection.post_edited({.immediate = 7}, nowhere);
    connection.complete();

    EXPECT_EQ(connection.b.await_receive().byte_len, 0U);
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_data_packets"], 2U);
}

TEST_F(Writes, immediate_reports_its_value_length_and_sender) {
    Connection connection;
    connection.b.post_receives(3);
    connection.write({.length = 100});
    EXPECT_FALSE(poll_completion(connection.b.endpoint.recv_cq.get()));

    for (const size_t length : {1, 4096, 20001}) {
        connection.write({.offset = 5 * length, .length = length, .immediate = 0x01020304});
        const ibv_wc completion = connection.b.await_receive();
        EXPECT_EQ(completion.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
        EXPECT_EQ(completion.wc_flags, IBV_WC_WITH_IMM);
        EXPECT_EQ(be32toh(completion.imm_data), 0x01020304U);
        EXPECT_EQ(completion.byte_len, length);
        EXPECT_EQ(completion.qp_num, connection.b.qp()->qp_num);
        EXPECT_EQ(completion.src_qp, connection.a.qp()->qp_num);
    }
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_immediates"], 3U);
}

TEST_F(Writes, only_signalled_writes_complete_and_all_free_their_slots) {
    constexpr size_t kDepth = 8;
    Connection connection({.queues = {.cap = {.max_send_wr = kDepth, .max_send_sge = 1}}});
    for (size_t message = 0; message < 10 * kDepth; message++) {
        const bool last = message % kDepth == kDepth - 1;
        connection.post({.offset = message * 100,
                         .length = 99,
                         .flags = last ? unsigned{IBV_SEND_SIGNALED} : 0U});
        connection.complete();
    }
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.b.counters["rx_data_packets"], 10 * kDepth);
}

TEST_F(Writes, signal_all_overrides_the_flag) {
    Connection connection({.queues = {.signal_all = true}});
    connection.post({.length = 10, .flags = 0});
    EXPECT_EQ(await_completion(connection.a.endpoint.send_cq.get()).status, IBV_WC_SUCCESS);
    EXPECT_TRUE(connection.intact());
}

TEST_F(Writes, regions_are_addressed_by_their_iova) {
    Connection connection;
    // The kernel wants an IOVA to keep the offset within the page.
    const auto alias = [](const Side& side, uint64_t base) {
        const uint64_t iova = base + side.buffer.address() % getpagesize();
        return std::pair(
            iova, Mr(check(ibv_reg_mr_iova(side.port.pd.get(), side.buffer.bytes.data(), 64 * kKiB,
                                           iova, Buffer::kWritable),
                           "cannot register")));
    };
    const auto source = alias(connection.a, 0);
    const auto target = alias(connection.b, uint64_t{1} << 60);

    connection.expect(5000, 300, 30000);
    connection.post_edited({.length = 30000}, [&](ibv_send_wr& request) {
        *request.sg_list = {
            .addr = source.first + 300, .length = 30000, .lkey = source.second->lkey};
        request.wr.rdma = {.remote_addr = target.first + 5000, .rkey = target.second->rkey};
    });
    connection.complete();
    EXPECT_TRUE(connection.intact());
}

TEST_F(Writes, both_ends_write_at_once) {
    Connection connection({.bytes = kMiB});
    const Buffer source(connection.b.port, kMiB);
    const Buffer target(connection.a.port, kMiB);
    fill_pattern(source.bytes, 99);

    Traffic forward(connection);
    connection.b.endpoint.post_write(0, source.sge(0, kMiB), target.remote());
    EXPECT_EQ(await_completion(connection.b.endpoint.send_cq.get()).status, IBV_WC_SUCCESS);
    EXPECT_EQ(forward.finish(), Traffic::Result{});

    EXPECT_TRUE(connection.intact());
    EXPECT_TRUE(std::equal(source.bytes.begin(), source.bytes.end(), target.bytes.begin()));
    EXPECT_EQ(connection.a.counters["rx_data_bytes"], kMiB);
}

TEST_F(Writes, two_processes_share_one_device) {
    constexpr size_t kBytes = 100001;
    constexpr uint64_t kSeed = 5;
    struct Offer {
        Address endpoint;
        RemoteAddress memory;
    };

    Child receiver([&](const Line& sender) {
        const Side side({"mrc_a"}, {.bytes = kBytes}, 0);
        side.endpoint.connect(sender.receive<Address>());
        sender.send(Offer{side.endpoint.address(), side.buffer.remote()});
        // It makes no call into the library while the bytes arrive.
        sender.await_signal();
        std::vector<uint8_t> expected(kBytes);
        fill_pattern(expected, kSeed);
        EXPECT_TRUE(std::equal(expected.begin(), expected.end(), side.buffer.bytes.begin()));
        EXPECT_TRUE(side.buffer.guards_are_blank());
    });

    const Side side({"mrc_a"}, {.bytes = kBytes}, 1);
    fill_pattern(side.buffer.bytes, kSeed);
    receiver.line.send(side.endpoint.address());
    const auto offer = receiver.line.receive<Offer>();
    side.endpoint.connect(offer.endpoint);

    side.endpoint.post_write(0, side.buffer.sge(0, kBytes), offer.memory);
    EXPECT_EQ(await_completion(side.endpoint.send_cq.get()).status, IBV_WC_SUCCESS);
    receiver.line.signal();
    EXPECT_TRUE(receiver.succeeded());
    EXPECT_EQ(side.counters["tx_data_bytes"], kBytes);
    EXPECT_EQ(side.counters["rx_data_bytes"], kBytes);
}

TEST_F(Writes, idle_qp_takes_a_doorbell_and_receives_take_none) {
    Connection connection;
    connection.b.post_receives(100);
    connection.write({.length = 8});
    EXPECT_EQ(connection.a.counters["doorbells"], 1U);
    EXPECT_EQ(connection.b.counters["doorbells"], 0U);
}

}  // namespace
}  // namespace selftest
