// SPDX-License-Identifier: BSD-2-Clause
//
// The programs of examples/, and libmrc beside another driver.

#include "guest/pair.h"

namespace selftest {
namespace {

// Runs the commands at once, and returns their output if all succeed.
std::string run_together(const std::vector<std::string>& commands) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(scaled(10s)).count();
    std::string script;
    for (const std::string& command : commands) {
        script += "timeout " + std::to_string(seconds) + " " + command + " & jobs=\"$jobs $!\"; ";
    }
    return run("jobs=; " + script + "for job in $jobs; do wait $job; done");
}

#define EXPECT_SAYS(output, text) EXPECT_NE((output).find(text), std::string::npos) << (output)

// Four namespaces rankN on one bridge, each with a device mrc_rankN and the address fd00:c::1N.
struct BridgedHosts {
    BridgedHosts() {
        run(R"(
            for n in 0 1 2 3; do
                echo "netns add rank$n"
                echo "link add ring$n up master ring type veth peer name eth0 netns rank$n"
            done | { echo "link add ring up type bridge"; cat; } | ip -batch -
            for n in 0 1 2 3; do
                printf '%s\n' "address add fd00:c::1$n/64 dev eth0 nodad" "link set eth0 up" |
                    ip -netns rank$n -batch -
                ip netns exec rank$n rdma link add mrc_rank$n type mrc netdev eth0
            done)");
    }

    ~BridgedHosts() {
        const Outcome outcome = try_run(R"(
            for n in 0 1 2 3; do rdma link delete mrc_rank$n; done
            { printf 'netns delete rank%s\n' 0 1 2 3; echo link delete ring; } | ip -batch -)");
        EXPECT_TRUE(outcome.succeeded) << outcome.output;
    }
};

using Examples = OnDirectLink;

TEST_F(Examples, write_imm) {
    const Counters received{Port("mrc_b")};
    const std::string output = run_together(
        {"mrc-example-write-imm fd00:b::2", "mrc-example-write-imm fd00:a::2 fd00:b::2"});
    EXPECT_SAYS(output, "received 262144 words intact");
    EXPECT_EQ(received["rx_data_bytes"], kMiB);
}

TEST_F(Examples, the_log_names_a_cause_on_request) {
    const auto fail_with = [](const std::string& environment) {
        return try_run("mrc-example-write-imm fd00:b::2 & " + environment +
                       " mrc-example-write-imm fd00:a::2 fd00:b::2 || wait $!")
            .output;
    };
    const std::string logged = fail_with("LIBMRC_STRICT=1 LIBMRC_LOG=1");
    EXPECT_SAYS(logged, "libmrc: mrc_modify_qp: LIBMRC_STRICT forbids the verbs attributes 0x20");
    EXPECT_EQ(fail_with("LIBMRC_STRICT=1").find("libmrc:"), std::string::npos);
}

TEST_F(Examples, ring_allreduce) {
    constexpr int kHosts = 4;
    const BridgedHosts hosts;
    std::vector<std::string> commands;
    std::vector<Counters> counters;
    for (int host = 0; host < kHosts; host++) {
        const std::string rank = std::to_string(host);
        fabric::await_gid("mrc_rank" + rank, "fd00:c::1" + rank);
        counters.emplace_back(Port("mrc_rank" + rank));
        commands.push_back("ip netns exec rank" + rank + " mrc-example-ring-allreduce " + rank +
                           " fd00:c::10 fd00:c::11 fd00:c::12 fd00:c::13");
    }
    const std::string output = run_together(commands);
    for (int host = 0; host < kHosts; host++) {
        EXPECT_SAYS(output, "rank " + std::to_string(host) + ": all 32768 sums are right");
        EXPECT_EQ(counters[host]["rx_immediates"], 6U);
    }
}

TEST_F(Examples, rc_fallback) {
    const std::vector<std::string> commands{"mrc-example-rc-fallback fd00:b::2",
                                            "mrc-example-rc-fallback fd00:a::2 fd00:b::2"};
    fabric::alter("modprobe rdma_rxe; fabric attach rxe");
    const std::string with_mrc = run_together(commands);
    EXPECT_SAYS(with_mrc, "received \"hello\" over MRC on mrc_b");

    fabric::alter("rdma link delete mrc_b");
    const std::string without = run_together(commands);
    EXPECT_SAYS(without, "sent \"hello\" over RC on rxe_a");
    EXPECT_SAYS(without, "received \"hello\" over RC on rxe_b");

    // The calls that tell the two kinds of device apart.
    const Port rxe("rxe_a");
    mrc_device_attr attr{};
    mrc_ctl_device_attr ctl_attr{};
    int supported = 1;
    EXPECT_EQ(mrc_query_device(rxe.context.get(), &attr, &supported), 0);
    EXPECT_EQ(std::exchange(supported, 1), 0);
    EXPECT_EQ(mrc_ctl_query_device_ex(rxe.context.get(), nullptr, &ctl_attr, &supported), 0);
    EXPECT_EQ(supported, 0);
    EXPECT_MINUS_ONE(mrc_ctl_query_device(rxe.context.get(), &ctl_attr), EOPNOTSUPP);
    EXPECT_NULL(mrc_create_context(rxe.context.get(), nullptr), EOPNOTSUPP);
}

using ExamplesOnFourPaths = OnFourPaths;

TEST_F(ExamplesOnFourPaths, deny_ev) {
    using namespace mrc::control;
    fabric::alter("fabric cut 2 --direction forward");
    Child controller([](const Line&) {
        const std::string output = run_together({"mrc-example-deny-ev fd00:a::2"});
        EXPECT_SAYS(output, "denied EV 00");
    });
    Client client;
    await("the profile",
          [&] { return client.ev_profile("mrc_a", 1).state == ProfileState::online; });

    const Pair pair;
    connect(pair.a, pair.b, {.attr = {.profile = {1, 0}}, .init_mask = MRC_QP_EV_PROFILE_ID});
    connect(pair.b, pair.a);
    await("an EV to be denied", [&] {
        pair.expect_transfer();
        return client.ev_profile("mrc_a", 1).denied == 1;
    });
    EXPECT_TRUE(controller.succeeded());

    const auto denied_path = [&] {
        const std::vector<Path> paths = client.paths("mrc_a", pair.a.qpn());
        return *std::ranges::find(paths, EvStatus::denied, &Path::status);
    };
    const Path before = denied_path();
    EXPECT_GE(before.losses, 1U);
    pair.expect_transfer();
    EXPECT_EQ(denied_path().packets, before.packets);
}

}  // namespace
}  // namespace selftest
