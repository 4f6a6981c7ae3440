// SPDX-License-Identifier: BSD-2-Clause
//
// Datagrams to the GSI QP that are no management datagrams, or that nobody wants.

#include "rdma_cm/fixture.h"

namespace selftest {
namespace {

// More than the RDMA core posts receives, so a receive lost to each would end all connecting.
constexpr size_t kMoreThanItsReceives = 600;

class Gsi : public testing::Test {
protected:
    void SetUp() override {
        use_cm_fabric("direct");
        sender.emplace(Place{"mrc_a"}, DatagramOptions{.qkey = kGsiQkey});
        const Port peer("mrc_b");
        sender->aim_at(peer.source.gid, kGsiQpn);
        counters.emplace(peer);
        extension.emplace(peer);
    }

    void send_many(uint8_t base_version, const std::vector<size_t>& lengths) {
        constexpr uint8_t kUnusedClass = 0x0f;
        sender->source.bytes[0] = base_version;
        sender->source.bytes[1] = kUnusedClass;
        // A Send, which is never answered.
        sender->source.bytes[3] = 3;
        for (size_t index = 0; index < kMoreThanItsReceives; index++) {
            sender->send({.length = lengths[index % lengths.size()], .qkey = kGsiQkey});
            // It waits for their ACKs, so that no queue on the way overflows.
            if (index % 100 == 99) {
                sender->restart();
            }
        }
    }

    std::optional<DatagramQp> sender;
    std::optional<Counters> counters;
    std::optional<ExtensionCounters> extension;
};

TEST_F(Gsi, datagram_of_another_size_takes_no_receive) {
    send_many(1, {0, 1, 24, kMadBytes - 1, kMadBytes + 1, 2048});
    counters->await_rise("rx_bad_payload_size", kMoreThanItsReceives);
    EXPECT_EQ((*extension)["ext_rx_datagrams"], 0U);
    expect_service();
}

TEST_F(Gsi, datagram_of_another_version_takes_no_receive) {
    send_many(2, {kMadBytes});
    counters->await_rise("rx_bad_version", kMoreThanItsReceives);
    EXPECT_EQ((*extension)["ext_rx_datagrams"], 0U);
    expect_service();
}

TEST_F(Gsi, datagram_that_nobody_wants_gives_its_receive_back) {
    send_many(1, {kMadBytes});
    await("all to arrive", [&] {
        return (*extension)["ext_rx_datagrams"] + (*extension)["ext_rx_datagram_no_receive"] >=
               kMoreThanItsReceives;
    });
    expect_service();
}

TEST_F(Gsi, takes_only_its_own_qkey) {
    sender->send({.length = kMadBytes});
    extension->await_rise("ext_rx_bad_qkey");
    EXPECT_EQ((*extension)["ext_rx_datagrams"], 0U);
}

}  // namespace
}  // namespace selftest
