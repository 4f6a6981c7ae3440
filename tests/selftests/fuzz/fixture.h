// SPDX-License-Identifier: BSD-2-Clause
#pragma once

#include <net/if.h>
#include <sched.h>

#include "control/client.h"
#include "support/datagram_qp.h"
#include "support/fixture.h"
#include "support/memory.h"
#include "support/seeds.h"

namespace selftest {

inline constexpr int kRemoteRights =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr int kAllRights = IBV_ACCESS_LOCAL_WRITE | kRemoteRights;
inline constexpr int kBindable = kAllRights | IBV_ACCESS_MW_BIND;

inline bool is_atomic(ibv_wr_opcode opcode) {
    return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

// Turns a write into any operation on the same remote memory. A Read or an atomic gets `landing`
// for its buffer.
inline void make_any_operation(ibv_send_wr& request, ibv_sge landing, Dice& dice) {
    request.opcode = dice.pick({IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
                                IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_READ,
                                IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD});
    if (is_atomic(request.opcode)) {
        const auto target = request.wr.rdma;
        request.wr.atomic = {(target.remote_addr + 7) & ~7UL, dice.any(), dice.any(), target.rkey};
        landing.length = 8;
    } else if (request.opcode != IBV_WR_RDMA_READ) {
        return;
    }
    request.sg_list[0] = landing;
    request.num_sge = 1;
}

// A device on dummy netdevs, in a network namespace of its own: no packet can leave, whatever
// its address, and several fuzzers can run at once.
class Fuzz : public testing::Test {
protected:
    static constexpr const char* kAddress = "fd00::1";
    static constexpr const char* kIpv4Address = "192.0.2.1";
    // Too far from the first for a damaged packet to get there.
    static constexpr const char* kBystanderAddress = "fd55:5555:5555:5555:5555:5555:5555:5555";

    void SetUp() override {
        check(unshare(CLONE_NEWNET) ? errno : 0, "cannot make a network namespace");
        run(std::string("ip -batch - <<END\n"
                        "link set lo up\n"
                        "link add plane1 up mtu 4400 type dummy\n"
                        "link add plane2 up mtu 4400 type dummy\n"
                        "address add ") +
            kAddress + "/64 dev plane1 nodad\naddress add " + kIpv4Address +
            "/24 dev plane1\naddress add " + kBystanderAddress + "/64 dev plane1 nodad\nEND");
        client.emplace();
    }

    void TearDown() override {
        for (const mrc::control::Device& added : client->devices()) {
            client->delete_link(added.name);
        }
    }

    void add_device(size_t ports = 1) {
        std::vector<uint32_t> netdevs{if_nametoindex("plane1"), if_nametoindex("plane2")};
        netdevs.resize(ports);
        client->add_link(device, netdevs);
    }

    Plan plan_at(const char* address) const {
        return {.a = {device.c_str(), address}, .b = {device.c_str(), address}};
    }

    // Runs the seeds beside a connection that must not notice them.
    void beside_a_bystander(uint64_t count, const std::function<void(Dice&)>& body) {
        Connection bystander(plan_at(kBystanderAddress));
        bystander_target = bystander.b.buffer.remote();
        for_each_seed(count, [&](Dice& dice) {
            bystander.post({.length = 64 * kKiB});
            body(dice);
            bystander.complete();
            EXPECT_TRUE(bystander.intact());
        });
    }

    const std::string device =
        std::string("mrc_") + testing::UnitTest::GetInstance()->current_test_info()->name();
    std::optional<mrc::control::Client> client;
    RemoteAddress bystander_target{};
};

}  // namespace selftest
