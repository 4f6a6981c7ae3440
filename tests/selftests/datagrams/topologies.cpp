// SPDX-License-Identifier: BSD-2-Clause
//
// The datagrams to a peer keep to one path, and leave it when it falls silent.

#include "datagrams/fixture.h"

namespace selftest {
namespace {

// Each session begins on a path of its own.
void send_in_many_sessions(DatagramPair& pair, int sessions) {
    for (int session = 0; session < sessions; session++) {
        stream(pair, 2);
        pair.a.restart();
    }
    EXPECT_EQ(pair.b.extension["ext_rx_datagrams"], 2U * sessions);
    EXPECT_EQ(pair.b.extension["ext_rx_datagram_no_receive"], 0U);
}

TEST(DatagramPaths, one_that_is_cut_loses_nothing) {
    fabric::use("spray4");
    fabric::shape("cut 2");
    DatagramPair pair(kMany);
    send_in_many_sessions(pair, 60);
    EXPECT_GT(fabric::forward_load().at(1).dropped, 0U);
    EXPECT_GT(pair.a.extension["ext_datagram_resends"], 0U);
}

TEST(DatagramPaths, the_last_plane_is_found) {
    fabric::use("planes4");
    fabric::shape("cut all; fabric repair 4");
    DatagramPair pair(kMany);
    send_in_many_sessions(pair, 16);
    EXPECT_GT(fabric::total(fabric::forward_load()).dropped, 0U);
    EXPECT_GT(pair.a.extension["ext_datagram_resends"], 0U);
}

// A pause of the guest looks like a dead path, so not every burst need keep its order. None would,
// were it spread over paths of such different delays.
TEST(DatagramPaths, a_burst_keeps_to_one_and_so_its_order) {
    fabric::use("skew4");
    DatagramPair pair(kMany);
    await("a burst to come in order", [&] { return stream(pair, 100); });
}

}  // namespace
}  // namespace selftest
