// SPDX-License-Identifier: BSD-2-Clause
//
// A write that names memory which it may not use.

#include <algorithm>

#include "support/fixture.h"
#include "support/raw_sender.h"

namespace selftest {
namespace {

constexpr size_t kLength = 1000;

// Regions that cover the connection's buffers but may not serve the write.
struct Decoys {
    explicit Decoys(Connection& connection)
        : connection(connection),
          other_pd_a(ibv_alloc_pd(connection.a.port.context.get())),
          other_pd_b(ibv_alloc_pd(connection.b.port.context.get())),
          foreign_source(cover(connection.a, other_pd_a, Buffer::kWritable)),
          foreign_target(cover(connection.b, other_pd_b, Buffer::kWritable)),
          read_only_target(cover(connection.b, connection.b.port.pd,
                                 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ)) {}

    static Mr cover(const Side& side, const Pd& pd, int access) {
        const std::span<uint8_t> bytes = side.buffer.bytes;
        return Mr(check(ibv_reg_mr(pd.get(), bytes.data(), bytes.size(), access), "register"));
    }

    static uint64_t one_byte_too_far(const Side& side) {
        return side.buffer.address(side.buffer.bytes.size() - kLength + 1);
    }

    Connection& connection;
    Pd other_pd_a;
    Pd other_pd_b;
    Mr foreign_source;
    Mr foreign_target;
    Mr read_only_target;
};

struct Fault {
    const char* name;
    void (*spoil)(ibv_send_wr& request, const Decoys& decoys);
    const char* counter;
};

// A good write, the spoiled one and two more. Empty ones, as a later write may land or not.
void expect_failure_in_order(Connection& connection, const Fault& fault, ibv_wc_status status) {
    const Decoys decoys(connection);
    connection.post({.offset = 10000, .length = 100000});
    connection.post_edited({.length = kLength},
                           [&](ibv_send_wr& request) { fault.spoil(request, decoys); });
    connection.post({});
    connection.post({});

    EXPECT_EQ(connection.await_next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(connection.await_next().status, status);
    connection.complete(IBV_WC_WR_FLUSH_ERR);
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.a.state(), IBV_QPS_ERR);
    EXPECT_EQ(connection.a.counters["qp_errors"], 1U);
}

void expect_responder_failure(const Side& responder, ibv_event_type event, const char* counter) {
    EXPECT_EQ(await_event(responder.port, event).element.qp, responder.qp());
    EXPECT_EQ(responder.state(), IBV_QPS_ERR);
    EXPECT_GE(responder.counters[counter], 1U);
    EXPECT_GE(responder.counters["tx_naks"], 1U);
}

using BadTarget = With<OnDirectLink, Fault>;

TEST_P(BadTarget, fails_both_ends_and_places_nothing) {
    Connection connection;
    expect_failure_in_order(connection, GetParam(), IBV_WC_REM_ACCESS_ERR);
    expect_responder_failure(connection.b, IBV_EVENT_QP_ACCESS_ERR, GetParam().counter);
}

constexpr Fault kBadTargets[] = {
    {"wrong_key", [](ibv_send_wr& request, const Decoys&) { request.wr.rdma.rkey ^= 1; },
     "rx_bad_rkey"},
    {"key_of_another_pd",
     [](ibv_send_wr& request, const Decoys& decoys) {
         request.wr.rdma.rkey = decoys.foreign_target->rkey;
     },
     "rx_bad_rkey"},
    {"region_not_writable",
     [](ibv_send_wr& request, const Decoys& decoys) {
         request.wr.rdma.rkey = decoys.read_only_target->rkey;
     },
     "rx_access_denied"},
    {"before_the_start", [](ibv_send_wr& request, const Decoys&) { request.wr.rdma.remote_addr--; },
     "rx_out_of_bounds"},
    {"past_the_end",
     [](ibv_send_wr& request, const Decoys& decoys) {
         request.wr.rdma.remote_addr = Decoys::one_byte_too_far(decoys.connection.b);
     },
     "rx_out_of_bounds"},
    {"address_wraps",
     [](ibv_send_wr& request, const Decoys&) { request.wr.rdma.remote_addr = UINT64_MAX - 10; },
     "rx_out_of_bounds"},
};
INSTANTIATE_TEST_SUITE_P(, BadTarget, testing::ValuesIn(kBadTargets), ByName());

using BadSource = With<OnDirectLink, Fault>;

TEST_P(BadSource, fails_the_sender_alone) {
    Connection connection;
    expect_failure_in_order(connection, GetParam(), IBV_WC_LOC_PROT_ERR);
    EXPECT_EQ(connection.a.counters[GetParam().counter], 1U);
    EXPECT_EQ(connection.b.state(), IBV_QPS_RTS);
}

constexpr Fault kBadSources[] = {
    {"wrong_key", [](ibv_send_wr& request, const Decoys&) { request.sg_list->lkey ^= 1; },
     "local_errors"},
    {"key_of_another_pd",
     [](ibv_send_wr& request, const Decoys& decoys) {
         request.sg_list->lkey = decoys.foreign_source->lkey;
     },
     "local_errors"},
    {"before_the_start", [](ibv_send_wr& request, const Decoys&) { request.sg_list->addr--; },
     "local_errors"},
    {"past_the_end",
     [](ibv_send_wr& request, const Decoys& decoys) {
         request.sg_list->addr = Decoys::one_byte_too_far(decoys.connection.a);
     },
     "local_errors"},
};
INSTANTIATE_TEST_SUITE_P(, BadSource, testing::ValuesIn(kBadSources), ByName());

using Faults = OnDirectLink;

TEST_F(Faults, qp_without_remote_write_refuses_writes) {
    Connection connection({.path = {.access = 0}});
    connection.post_edited({.length = kLength});
    connection.complete(IBV_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(connection.intact());
    expect_responder_failure(connection.b, IBV_EVENT_QP_ACCESS_ERR, "rx_access_denied");
}

TEST_F(Faults, immediate_without_a_receive_or_rnr_retries_fails_the_sender_alone) {
    Connection connection({.connected = false});
    const Side& a = connection.a;
    Transition without_retries = to_rts();
    without_retries.attr.rnr_retry = 0;
    a.endpoint.modify(to_init());
    a.endpoint.modify(to_rtr(a.port, connection.b.endpoint.address()));
    a.endpoint.modify(without_retries);
    connection.b.endpoint.connect(a.endpoint.address());

    connection.post({.immediate = 1});
    connection.complete(IBV_WC_RNR_RETRY_EXC_ERR);
    EXPECT_EQ(a.state(), IBV_QPS_ERR);
    EXPECT_EQ(a.counters["ext_rnr_retries_exceeded"], 1U);
    EXPECT_EQ(connection.b.state(), IBV_QPS_RTS);
    EXPECT_GE(connection.b.counters["ext_tx_rnr_naks"], 1U);
}

TEST_F(Faults, immediate_without_a_receive_is_fatal_to_an_mrc_qp) {
    Connection connection({.connected = false});
    RawSender responder(connection, MRC_QP_KIND_MRC);
    responder.connect();
    ibv_send_wr immediate{.opcode = IBV_WR_RDMA_WRITE_WITH_IMM};
    ibv_send_wr* refused = nullptr;
    ASSERT_EQ(ibv_post_send(connection.b.qp(), &immediate, &refused), 0);

    EXPECT_EQ(await_completion(connection.b.endpoint.send_cq.get()).status, IBV_WC_REM_OP_ERR);
    EXPECT_TRUE(responder.has_failed());
    EXPECT_GE(connection.a.counters["rx_no_receive"], 1U);
    EXPECT_GE(connection.a.counters["tx_naks"], 1U);
    EXPECT_EQ(connection.a.counters["ext_tx_packets"], 0U);
}

TEST_F(Faults, unequal_path_mtus_fail_instead_of_hanging) {
    for (const auto& [sender, receiver] :
         {std::pair(IBV_MTU_4096, IBV_MTU_1024), {IBV_MTU_1024, IBV_MTU_4096}}) {
        Connection connection({.connected = false});
        connection.a.endpoint.connect(connection.b.endpoint.address(), {.mtu = sender});
        connection.b.endpoint.connect(connection.a.endpoint.address(), {.mtu = receiver});
        connection.write({.length = 1024});

        connection.post_edited({.offset = 2000, .length = 8192});
        connection.complete(IBV_WC_REM_INV_REQ_ERR);
        EXPECT_TRUE(connection.intact());
        expect_responder_failure(connection.b, IBV_EVENT_QP_REQ_ERR, "rx_bad_payload_size");
    }
}

TEST_F(Faults, unsignalled_write_reports_its_failure) {
    Connection connection;
    connection.post_edited({.length = kLength, .flags = 0},
                           [](ibv_send_wr& request) { request.wr.rdma.rkey ^= 1; });
    EXPECT_EQ(await_completion(connection.a.endpoint.send_cq.get()).status, IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Faults, deregistered_target_is_never_written_again) {
    for (int round = 0; round < 5; round++) {
        Connection connection({.bytes = kMiB});
        const std::span<uint8_t> bytes = connection.b.buffer.bytes;
        Mr doomed = Decoys::cover(connection.b, connection.b.port.pd, Buffer::kWritable);
        const uint32_t old_key = doomed->rkey;
        for (int message = 0; message < 64; message++) {
            connection.post_edited({.length = kMiB},
                                   [&](ibv_send_wr& request) { request.wr.rdma.rkey = old_key; });
        }
        connection.b.counters.await_rise("rx_data_packets");

        ASSERT_EQ(ibv_dereg_mr(doomed.release()), 0);
        std::fill(bytes.begin(), bytes.end(), Buffer::kBlank);
        const Mr successor = Decoys::cover(connection.b, connection.b.port.pd, Buffer::kWritable);
        EXPECT_NE(successor->rkey, old_key);

        EXPECT_EQ(connection.await_first_failure(), IBV_WC_REM_ACCESS_ERR);
        EXPECT_TRUE(connection.intact());
        EXPECT_GE(connection.b.counters["rx_bad_rkey"], 1U);
    }
}

TEST_F(Faults, deregistered_source_is_not_read_for_a_resend) {
    Connection connection({.connected = false});
    // B drops the packet until it is connected, so only a resend can arrive.
    connection.a.endpoint.connect(connection.b.endpoint.address());
    Mr doomed = Decoys::cover(connection.a, connection.a.port.pd, 0);
    connection.post_edited({.length = kLength},
                           [&](ibv_send_wr& request) { request.sg_list->lkey = doomed->lkey; });
    connection.b.counters.await_rise("rx_bad_state");

    ASSERT_EQ(ibv_dereg_mr(doomed.release()), 0);
    connection.b.endpoint.connect(connection.a.endpoint.address());
    connection.complete(IBV_WC_LOC_PROT_ERR);
    EXPECT_TRUE(connection.intact());
    EXPECT_EQ(connection.a.counters["local_errors"], 1U);
}

// Storage does so: its target invalidates a command's key as soon as it has the data.
TEST_F(Faults, source_may_go_once_the_peer_has_reported_all_of_it) {
    Connection connection;
    Mr doomed = Decoys::cover(connection.a, connection.a.port.pd, 0);
    fabric::extend(
        "nft 'table inet selftest { chain lose_acks { type filter hook input priority 0; "
        "udp dport 4971 @th,64,8 0xd1 drop; }; }'",
        "nft delete table inet selftest");
    connection.post_edited({.length = kLength},
                           [&](ibv_send_wr& request) { request.sg_list->lkey = doomed->lkey; });
    connection.a.counters.await_rise("rx_sacks");

    ASSERT_EQ(ibv_dereg_mr(doomed.release()), 0);
    connection.b.counters.restart();
    run("nft flush chain inet selftest lose_acks");
    connection.expect(0, 0, kLength);
    connection.complete();
    EXPECT_TRUE(connection.intact());
    EXPECT_GE(connection.b.counters["rx_duplicates"], 1U);
}

}  // namespace
}  // namespace selftest
