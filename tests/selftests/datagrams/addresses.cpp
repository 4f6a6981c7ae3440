// SPDX-License-Identifier: BSD-2-Clause
//
// Address handles, and the GRH from which a receiver makes one.

#include <netinet/ip.h>

#include <cstring>

#include "core/device.h"
#include "datagrams/fixture.h"
#include "network/subnet.h"

namespace selftest {
namespace {

constexpr Place kIpv4A{"mrc_a", "198.18.10.2"};
constexpr Place kIpv4B{"mrc_b", "198.18.11.2"};
// UDP, the BTH, the DETH and the iCRC.
constexpr size_t kTransportBytes = 8 + 12 + 16 + 4;

template <typename Header>
Header end_of_grh(const DatagramQp& receiver, const ibv_wc& received) {
    Header header{};
    std::memcpy(&header, &receiver.slot(received.wr_id)[kGrhBytes - sizeof(header)],
                sizeof(header));
    return header;
}

void expect_an_answer(DatagramPair& pair, const ibv_wc& received) {
    pair.b.aim_back(received);
    expect_delivery(pair.b, pair.a, {.length = 200});
    EXPECT_EQ(pair.a.extension["ext_rx_datagrams"], 1U);
}

TEST(Grh, is_the_ip_header_and_leads_back_to_the_sender_in_its_namespace) {
    fabric::use("direct --ipv4 --host-namespaces");
    DatagramPair ipv6;
    ibv_wc received = ipv6.expect_delivery({.length = 100});
    const auto grh = end_of_grh<ibv_grh>(ipv6.b, received);
    EXPECT_EQ(be32toh(grh.version_tclass_flow) >> 28, 6U);
    EXPECT_EQ(be16toh(grh.paylen), kTransportBytes + 100);
    EXPECT_EQ(grh.next_hdr, IPPROTO_UDP);
    EXPECT_EQ(to_string(grh.sgid), "fd00:a::2");
    EXPECT_EQ(to_string(grh.dgid), "fd00:b::2");
    expect_an_answer(ipv6, received);

    DatagramPair ipv4({}, kIpv4A, kIpv4B);
    received = ipv4.expect_delivery({.length = 100});
    const auto header = end_of_grh<iphdr>(ipv4.b, received);
    EXPECT_EQ(std::ranges::count(ipv4.b.slot(received.wr_id).first(20), 0), 20);
    EXPECT_EQ(be16toh(header.tot_len), sizeof(header) + kTransportBytes + 100);
    EXPECT_EQ(header.protocol, IPPROTO_UDP);
    EXPECT_EQ(header.saddr, inet_addr(kIpv4A.gid));
    EXPECT_EQ(header.daddr, inet_addr(kIpv4B.gid));
    expect_an_answer(ipv4, received);
}

using AddressHandles = OnDirectLink;

TEST_F(AddressHandles, that_lead_nowhere_are_refused_with_the_cause) {
    const Port port("mrc_a");
    const auto expect_refusal = [&](ibv_ah_attr address, int error, const char* cause) {
        EXPECT_EQ(refusal(Ah(ibv_create_ah(port.pd.get(), &address)).get()), error) << cause;
        try {
            mrc::Device(port.context->cmd_fd).resolve(address);
            ADD_FAILURE() << cause;
        } catch (const std::system_error& failure) {
            EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, failure.what());
        }
    };
    const auto to = [&](const char* text) {
        ibv_gid gid{};
        std::ranges::copy(parse_address(text), gid.raw);
        return address_from(port, gid);
    };
    expect_refusal(to("fd99::1"), ENETUNREACH, "no route");
    expect_refusal(to("::"), EINVAL, "not one host");

    ibv_ah_attr address = to("fd00:b::2");
    address.grh.sgid_index = 20;
    expect_refusal(address, ENODATA, "no usable GID 20");
}

TEST_F(AddressHandles, give_their_dscp_to_the_datagram) {
    constexpr uint8_t kTrafficClass = 26 << 2;
    DatagramPair pair;
    ibv_ah_attr address = address_from(pair.a.port, pair.b.port.source.gid);
    address.grh.traffic_class = kTrafficClass;
    pair.a.target.reset(ibv_create_ah(pair.a.port.pd.get(), &address));
    const auto grh = end_of_grh<ibv_grh>(pair.b, pair.expect_delivery());
    EXPECT_EQ(be32toh(grh.version_tclass_flow) >> 20 & 0xff, kTrafficClass);
}

TEST_F(AddressHandles, send_nothing_once_their_source_has_gone) {
    run("ip address add fd00:a::7/128 dev a0 nodad");
    fabric::await_gid("mrc_a", "fd00:a::7");
    DatagramPair pair({}, {"mrc_a", "fd00:a::7"});
    pair.expect_delivery();

    run("ip address delete fd00:a::7/128 dev a0");
    await("a datagram to find no source", [&] {
        pair.a.send({});
        return pair.a.counters["tx_no_route"] > 0;
    });
    EXPECT_EQ(pair.a.state(), IBV_QPS_RTS);
}

}  // namespace
}  // namespace selftest
