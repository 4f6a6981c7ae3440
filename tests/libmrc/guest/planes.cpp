// SPDX-License-Identifier: BSD-2-Clause
//
// Connecting while the plane of port 1, the only port that the official API can name, is dead.

#include "guest/pair.h"

namespace selftest {
namespace {

struct Outage {
    const char* name;
    const char* commands;
    const char* loses_gids = nullptr;  // the device whose first port does
};

// The fabric's neighbours are static, and so would resolve on a dead plane.
constexpr const char* kForgetNeighbours =
    "ip neighbour flush dev a0 nud all; ip neighbour flush dev b0 nud all; ";

std::optional<ibv_gid_entry> first_entry_of(const Port& port, const ibv_gid& gid) {
    std::array<ibv_gid_entry, 64> table{};
    const ssize_t count = ibv_query_gid_table(port.context.get(), table.data(), table.size(), 0);
    for (const ibv_gid_entry& entry : std::span(table.data(), std::max<ssize_t>(count, 0))) {
        if (std::memcmp(&entry.gid, &gid, sizeof(gid)) == 0) {
            return entry;
        }
    }
    return std::nullopt;
}

class DeadFirstPlane : public With<testing::Test, Outage> {
protected:
    void SetUp() override { fabric::use("planes4"); }

    static Step to_rtr(const Node& node, const Node& peer, bool look_up_again) {
        Step step = node.step_to_rtr(peer);
        if (look_up_again) {
            step.verbs.ah_attr.grh.sgid_index =
                first_entry_of(node.port, node.port.source.gid).value().gid_index;
        }
        return step;
    }
};

TEST_P(DeadFirstPlane, stops_no_connection) {
    const Outage& outage = GetParam();
    const Pair pair;
    Connection verbs({.connected = false});
    fabric::alter(std::string(kForgetNeighbours) + outage.commands);
    for (const Node* node : {&pair.a, &pair.b}) {
        if (outage.loses_gids && node->port.name() == outage.loses_gids) {
            await("port 1 to lose its GIDs", [&] {
                return first_entry_of(node->port, node->port.source.gid).value().port_num != 1;
            });
        }
    }

    // With the GID index from before the outage, and with one that is found during it.
    for (const bool look_up_again : {false, true}) {
        for (const auto& [node, peer] : {std::pair(&pair.a, &pair.b), {&pair.b, &pair.a}}) {
            node->modify(step_to(IBV_QPS_RESET));
            node->modify(step_to(IBV_QPS_INIT));
            node->modify(to_rtr(*node, *peer, look_up_again));
            node->modify(step_to(IBV_QPS_RTS));
        }
        pair.expect_transfer();
    }

    verbs.connect();
    verbs.write({.length = 64 * kKiB});
    EXPECT_TRUE(verbs.intact());
    const std::vector<mrc::control::Port> ports = mrc::control::Client().ports("mrc_b");
    EXPECT_GT(ports.at(1).rx_packets + ports.at(2).rx_packets + ports.at(3).rx_packets, 0U);

    Step unknown = pair.a.step_to_rtr(pair.b);
    unknown.verbs.ah_attr.grh.sgid_index = 100;
    pair.a.modify(step_to(IBV_QPS_RESET));
    pair.a.modify(step_to(IBV_QPS_INIT));
    EXPECT_ERRNO(pair.a.try_modify(unknown), ENODATA);
}

INSTANTIATE_TEST_SUITE_P(
    , DeadFirstPlane,
    testing::Values(Outage{"no_carrier", "fabric cut 1 --carrier a; fabric cut 1 --carrier b"},
                    Outage{"silent", "ip -n plane1 address flush scope global; fabric cut 1"},
                    Outage{"down_at_the_sender", "ip link set a0 down", "mrc_a"},
                    Outage{"deleted_at_the_receiver", "ip link delete b0", "mrc_b"}),
    ByName());

}  // namespace
}  // namespace selftest
