// SPDX-License-Identifier: BSD-2-Clause
//
// The RC extension's headers, and the cases that a seeded run seldom meets or cannot judge.

#include <gtest/gtest.h>

#include <utility>

#include "support/rc_pair.h"

extern "C" {
#include "proto/datagram.h"
}

namespace mrc::test {
namespace {

constexpr u64 delay = 10 * us;

RcScenario one_path() {
    return {{.paths = {Path{.bits_per_second = 100'000'000'000, .delay = delay}}, .path_mtu = 256}};
}

// The packet must also come out the same when it is parsed and built again.
std::string headers_of(mrc_packet packet) {
    packet.dest_qpn = 0x010203;
    packet.psn = 0x040506;
    packet.pkey = MRC_DEFAULT_PKEY;
    Bytes bytes(mrc_wire_headers(&packet));
    mrc_wire_build(&packet, bytes.data());

    Bytes wire = bytes;
    wire.resize(MRC_MAX_HEADERS);
    mrc_packet parsed{};
    EXPECT_EQ(mrc_wire_parse(&parsed, wire.data(), mrc_wire_udp_length(&packet) - MRC_UDP_SIZE),
              MRC_PARSED);
    mrc_wire_build(&parsed, wire.data());
    EXPECT_TRUE(std::equal(bytes.begin(), bytes.end(), wire.begin()));

    std::string hex;
    for (size_t i = 0; i < bytes.size(); i++) {
        hex += i > 0 && i % 4 == 0 ? " " : "";
        hex += {"0123456789abcdef"[bytes[i] >> 4], "0123456789abcdef"[bytes[i] & 15]};
    }
    return hex;
}

TEST(RcWire, lays_out_each_header) {
    const auto data = [](u8 opcode, u32 payload_length) {
        return headers_of({.payload_length = payload_length,
                           .opcode = opcode,
                           .data = {.va = 0x1112131415161718,
                                    .rkey = 0x21222324,
                                    .length = 0x31323334,
                                    .immediate = 0x41424344,
                                    .offset = 0x51525354,
                                    .response_psn = 0x616263,
                                    .msn = 0x7172,
                                    .rqmsn = 0x8182}});
    };
    const std::string common = "00ffff 00010203 00040506 81827172 ";
    const std::string oeth = "51525354 31323334";
    const std::string reth_rseth = "11121314 15161718 21222324 31323334 00616263";
    EXPECT_EQ(data(MRC_OP_SEND_MIDDLE, 256), "e1" + common + oeth);
    EXPECT_EQ(data(MRC_OP_SEND_LAST_IMM, 4), "e3" + common + oeth + " 41424344");
    EXPECT_EQ(data(MRC_OP_SEND_LAST_INV, 4), "e6" + common + oeth + " 21222324");
    EXPECT_EQ(data(MRC_OP_SEND_ONLY_INV, 4), "e7" + common + oeth + " 21222324");
    EXPECT_EQ(data(MRC_OP_READ, 0), "ec" + common + reth_rseth);
    EXPECT_EQ(data(MRC_OP_COMPARE_SWAP, 16), "f3" + common + reth_rseth);
    EXPECT_EQ(data(MRC_OP_FETCH_ADD, 16), "f4" + common + reth_rseth);
    EXPECT_EQ(data(MRC_OP_READ_RESPONSE_LAST, 4), "ef" + common + oeth);
    EXPECT_EQ(data(MRC_OP_ATOMIC_RESPONSE, 8), "f2" + common + oeth);
    EXPECT_EQ(data(MRC_OP_READ_RESPONSE_DENIED, 0), "f6" + common + oeth);
    EXPECT_EQ(headers_of({.opcode = MRC_OP_RNR_NAK,
                          .ack = {.msn = 0x111213, .syndrome = MRC_SYNDROME_RNR | 14}}),
              "f500ffff 00010203 00040506 2e111213");
}

TEST(RcWire, lays_out_a_datagram_and_its_ack) {
    mrc_packet packet{.payload_length = 5, .opcode = MRC_OP_DATAGRAM_IMM, .ack_request = true};
    packet.datagram = {.qkey = 0x11121314,
                       .source_qpn = 0x222324,
                       .session = 0x31323334,
                       .immediate = 0x41424344,
                       .draw = 0x21};
    EXPECT_EQ(headers_of(packet), "e930ffff 00010203 80040506 11121314 21222324 31323334 41424344");

    packet.dest_qpn = 0x515253;
    packet.resent = true;
    mrc_output ack;
    mrc_datagram_answer(&packet, 0, &ack);
    EXPECT_EQ(ack.packet.dest_qpn, 0x222324U);
    EXPECT_EQ(headers_of(ack.packet),
              "ea00ffff 00010203 20040506 00000000 21515253 31323334 00000000");
}

TEST(Invalidation, waits_only_for_the_reads_of_its_own_key) {
    for (const u32 rkey : {ordered_key, window_key}) {
        RcPair pair(one_path());
        pair.tap = [](const RcQp&, Datagram& datagram) {
            return mrc_opcode_operation(datagram.opcode()) != MRC_READ_RESPONSE;
        };
        pair.a.post({.operation = MRC_READ, .rkey = relaxed_key});
        pair.a.post({.operation = MRC_READ, .rkey = rkey});
        pair.a.post({.operation = MRC_SEND_INV, .length = 600, .rkey = window_key});
        pair.b.receive_capacities.push_back(600);
        pair.run_for(10 * ms);
        EXPECT_EQ(pair.b.invalidated.size(), rkey == window_key ? 0U : 1U);

        pair.tap = nullptr;
        pair.run_for(10 * second);
        EXPECT_EQ(pair.a.completed(), 3U);
        EXPECT_EQ(pair.b.invalidated, std::set<u32>{window_key});
        EXPECT_EQ(pair.a.count(MRC_CNT_EXT_RX_DENIED_RESPONSES), 0U);
    }
}

TEST(Invalidation, fails_a_later_write_with_that_key) {
    RcPair pair(one_path());
    pair.b.receive_capacities.push_back(MRC_ATOMIC_SIZE);
    pair.a.post({.operation = MRC_SEND_INV, .rkey = window_key});
    pair.run_for(ms);
    pair.a.post({.operation = MRC_WRITE, .rkey = window_key});
    pair.run_for(second);
    EXPECT_EQ(pair.a.completed(), 1U);
    EXPECT_EQ(pair.a.failure(), MRC_REQUESTER_REMOTE_ACCESS);
}

TEST(Backoff, finds_the_loss_of_the_oldest_packet_while_a_later_one_is_refused) {
    RcScenario scenario = one_path();
    scenario.held_limit = 0;
    RcPair pair(scenario);
    u32 copies = 0;
    pair.tap = [&](const RcQp&, Datagram& datagram) {
        if (datagram.opcode() != MRC_OP_SEND_FIRST) {
            return true;
        }
        datagram.refusal = ++copies == 1 ? MRC_NACK_NO_PKT_BUFFER : 0;
        return copies != 2;
    };
    pair.b.receive_capacities.push_back(300);
    pair.a.post({.operation = MRC_SEND, .length = 300});
    pair.run_for(second);
    EXPECT_EQ(pair.a.completed(), 1U);
    EXPECT_EQ(copies, 3U);
    EXPECT_GT(pair.b.count(MRC_CNT_RX_NO_BUFFER), 1U);
}

TEST(Rnr, waits_as_long_as_each_code_says) {
    constexpr std::array<u64, 32> infiniband_us{
        655360, 10,    20,    30,    40,    60,     80,     120,    160,    240,   320,
        480,    640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240, 15360,
        20480,  30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520};
    for (u8 code = 0; code < 32; code++) {
        RcScenario scenario = one_path();
        scenario.rnr_timer = code;
        scenario.rnr_retry = 1;
        RcPair pair(scenario);
        std::vector<u64> sent;
        pair.tap = [&](const RcQp& from, Datagram&) {
            if (&from == &pair.a) {
                sent.push_back(pair.now());
            }
            return true;
        };
        pair.a.post({MRC_SEND});
        pair.run_for(second);
        ASSERT_EQ(sent.size(), 2U) << "code " << +code;
        EXPECT_NEAR(sent[1] - sent[0] - 2 * delay, infiniband_us[code] * us, us)
            << "code " << +code;
    }
}

TEST(Rnr, retries_as_often_as_it_may_however_many_copies_of_a_nak_come) {
    for (const u32 copies : {0, 3}) {
        for (const u8 operation : {MRC_SEND, MRC_WRITE_IMM}) {
            for (u8 retries = 0; retries < MRC_RNR_RETRY_FOREVER; retries++) {
                RcScenario scenario = one_path();
                scenario.rnr_retry = retries;
                RcPair pair(scenario);
                pair.tap = [&](const RcQp&, Datagram& datagram) {
                    for (u32 i = 0; i < copies && datagram.opcode() == MRC_OP_RNR_NAK; i++) {
                        pair.after((2 + i) * delay, [&, datagram] { pair.a.receive(datagram); });
                    }
                    return true;
                };
                pair.a.post({operation});
                pair.run_for(second);
                EXPECT_EQ(pair.a.failure(), MRC_REQUESTER_RNR_RETRY_EXCEEDED);
                EXPECT_EQ(pair.b.count(MRC_CNT_EXT_TX_RNR_NAKS), retries + 1U);
                EXPECT_FALSE(pair.b.in_error);
            }
        }
    }
}

TEST(Rnr, retries_for_ever_at_seven) {
    RcScenario scenario = one_path();
    scenario.rnr_timer = 0;
    RcPair pair(scenario);
    pair.a.post({MRC_SEND});
    pair.run_for(300 * second);
    pair.b.receive_capacities.push_back(8);
    pair.run_for(second);
    EXPECT_EQ(pair.a.completed(), 1U);
    EXPECT_GT(pair.a.count(MRC_CNT_EXT_RX_RNR_NAKS), 256U);
    EXPECT_EQ(pair.a.count(MRC_CNT_TIMEOUTS), 0U);
}

bool is_response(const Datagram& datagram) {
    return mrc_opcode_has(datagram.opcode(), MRC_OPCODE_RESPONSE_STREAM);
}

void lose_responses(RcPair& pair) {
    pair.tap = [](const RcQp&, Datagram& datagram) { return !is_response(datagram); };
}

TEST(Rnr, lets_an_earlier_read_complete_before_the_send_fails) {
    RcScenario scenario = one_path();
    scenario.rnr_retry = 0;
    RcPair pair(scenario);
    lose_responses(pair);
    pair.a.post({MRC_READ});
    pair.a.post({MRC_SEND});
    pair.run_for(10 * ms);
    pair.tap = nullptr;
    pair.run_for(second);
    EXPECT_EQ(pair.a.completed(), 1U);
    EXPECT_EQ(pair.a.failure(), MRC_REQUESTER_RNR_RETRY_EXCEEDED);
}

TEST(Extension, is_refused_by_a_responder_that_has_only_mrc) {
    for (const u8 operation : {MRC_SEND, MRC_SEND_IMM, MRC_READ, MRC_COMPARE_SWAP, MRC_FETCH_ADD}) {
        RcScenario scenario = one_path();
        scenario.extension = false;
        RcPair pair(scenario);
        pair.b.receive_capacities.push_back(8);
        pair.a.post({MRC_WRITE});
        pair.a.post({operation});
        pair.run_for(second);
        EXPECT_EQ(pair.a.completed(), 1U);
        EXPECT_EQ(pair.a.failure(), MRC_REQUESTER_INVALID_REQUEST);
        EXPECT_EQ(pair.b.count(MRC_CNT_RX_BAD_OPCODE), 1U);
    }
}

TEST(Responses, are_given_up_on_when_the_target_vanishes_after_its_ack) {
    RcPair pair(one_path());
    pair.tap = [&](const RcQp&, Datagram& datagram) {
        pair.b.in_error |= datagram.opcode() == MRC_OP_ACK;
        return !is_response(datagram);
    };
    pair.a.post({MRC_READ});
    pair.run_for(10 * second);
    EXPECT_FALSE(pair.a.in_error);
    pair.run_for(10 * second);
    EXPECT_EQ(pair.a.failure(), MRC_REQUESTER_RETRY_EXCEEDED);
    EXPECT_EQ(pair.a.count(MRC_CNT_EXT_RESPONSE_TIMEOUTS), 1U);
}

TEST(Responses, may_be_denied_harmlessly_once_the_read_has_completed) {
    RcPair pair(one_path());
    u32 denials = 0;
    pair.tap = [&](const RcQp&, Datagram& datagram) {
        denials += datagram.opcode() == MRC_OP_READ_RESPONSE_DENIED;
        return denials > 0 || datagram.opcode() != MRC_OP_RESPONSE_ACK;
    };
    pair.b.mortal_packets = 1;
    pair.a.post({.operation = MRC_READ, .rkey = mortal_key});
    pair.run_for(second);
    EXPECT_GT(denials, 0U);
    EXPECT_TRUE(pair.b.is_idle());

    pair.a.post({MRC_READ});
    pair.run_for(second);
    EXPECT_EQ(pair.a.completed(), 2U);
    EXPECT_FALSE(pair.a.in_error || pair.b.in_error);
}

TEST(Responses, of_an_earlier_connection_are_not_taken) {
    const Work read{.operation = MRC_READ, .length = 600};
    RcScenario scenario = one_path();
    std::vector<Datagram> late;
    {
        RcPair earlier(scenario);
        earlier.tap = [&](const RcQp&, Datagram& datagram) {
            if (is_response(datagram)) {
                late.push_back(datagram);
            }
            return !is_response(datagram);
        };
        earlier.a.post(read);
        earlier.run_for(ms);
        scenario.first_response_psn = mrc_requester_next_response_psn(&earlier.a.requester);
    }

    RcPair pair(scenario);
    std::fill(pair.b.memory.begin(), pair.b.memory.end(), 7);
    pair.a.post(read);
    pair.run_for(delay / 2);
    for (const Datagram& datagram : late) {
        pair.a.receive(datagram);
    }
    pair.run_for(second);
    EXPECT_EQ(pair.a.count(MRC_CNT_RX_DUPLICATES), 3U);
    EXPECT_EQ(pair.a.completed(), 1U);
    EXPECT_TRUE(pair.a.works[0].buffer == Bytes(read.length, 7));
}

TEST(Atomics, are_not_passed_by_a_write_to_a_relaxed_region) {
    RcPair pair(one_path());
    pair.tap = [lost = false](const RcQp&, Datagram& datagram) mutable {
        return datagram.opcode() != MRC_OP_FETCH_ADD || std::exchange(lost, true);
    };
    pair.a.post({.operation = MRC_FETCH_ADD, .swap_add = 1});
    pair.a.post({.operation = MRC_WRITE, .rkey = relaxed_key, .buffer = bytes_of(100)});
    pair.run_for(second);
    EXPECT_EQ(pair.a.completed(), 2U);
    EXPECT_EQ(pair.a.count(MRC_CNT_TX_RESENDS), 1U);
    EXPECT_EQ(word_at(pair.a.works[0].buffer), 0U);
    EXPECT_EQ(word_at(pair.b.memory), 100U);
}

TEST(Reads, stay_within_max_rd_atomic) {
    for (const u8 limit : {0, 1, 5}) {
        RcScenario scenario = one_path();
        scenario.max_rd_atomic = limit;
        RcPair pair(scenario);
        lose_responses(pair);
        for (int i = 0; i < 8; i++) {
            pair.a.post({MRC_READ});
        }
        pair.run_for(ms);
        EXPECT_EQ(pair.b.count(MRC_CNT_RX_DATA_PACKETS), std::max<u64>(limit, 1));
    }
}

TEST(Reads, beyond_what_a_target_keeps_fail_after_the_others_complete) {
    RcPair pair(one_path());
    // No setting makes an initiator ask for this many.
    pair.a.requester.awaited.max = MRC_MAX_RD_ATOMIC + 1;
    lose_responses(pair);
    for (int i = 0; i <= MRC_MAX_RD_ATOMIC; i++) {
        pair.a.post({MRC_READ});
    }
    pair.run_for(10 * ms);
    EXPECT_EQ(pair.b.count(MRC_CNT_EXT_RX_TOO_MANY_READS), 1U);
    pair.tap = nullptr;
    pair.run_for(10 * second);
    EXPECT_EQ(pair.a.completed(), u32{MRC_MAX_RD_ATOMIC});
    EXPECT_EQ(pair.a.failure(), MRC_REQUESTER_INVALID_REQUEST);
}

TEST(Reads, need_no_ack_of_their_responses_to_make_room_for_more) {
    RcScenario scenario = one_path();
    scenario.max_rd_atomic = MRC_MAX_RD_ATOMIC;
    RcPair pair(scenario);
    pair.tap = [](const RcQp&, Datagram& datagram) {
        return datagram.opcode() != MRC_OP_RESPONSE_ACK;
    };
    // An ordered Read would wait for the ACK of the one before.
    for (int i = 0; i < 250; i++) {
        pair.a.post({.operation = MRC_READ, .rkey = relaxed_key});
    }
    pair.run_for(50 * ms);
    EXPECT_EQ(pair.a.completed(), 250U);
}

TEST(Responses, stand_for_acks_when_reads_follow_each_other) {
    constexpr u32 reads = 160;
    RcPair pair(one_path());
    u32 packets = 0;
    pair.tap = [&](const RcQp&, Datagram&) { return ++packets; };
    pair.a.on_completion = [&](u32 index) {
        if (index + 1 < reads) {
            pair.after(us, [&] { pair.a.post({MRC_READ}); });
        }
    };
    pair.a.post({MRC_READ});
    pair.run_for(second);
    EXPECT_EQ(pair.a.completed(), reads);
    EXPECT_LT(packets, 5 * reads / 2);
    EXPECT_TRUE(pair.a.is_idle() && pair.b.is_idle());
    EXPECT_EQ(pair.a.count(MRC_CNT_TIMEOUTS) + pair.b.count(MRC_CNT_TIMEOUTS), 0U);
}

}  // namespace
}  // namespace mrc::test
